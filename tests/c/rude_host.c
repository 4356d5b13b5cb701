/* Does what hosts do to libraries: closes and reuses descriptors, forks, execs, and relies on errno. */

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>

#include "check.h"

static void allocate(void) {
    for (size_t size = 1; size < 100000; size *= 2) {
        void *volatile block;
        errno = EDOM;
        block = malloc(size);
        free(block);
        CHECK(errno == EDOM);
    }
}

static void exec_a_shell(void) {
    allocate();
    execl("/bin/sh", "sh", "-c", "echo from the shell | cat", (char *)NULL);
    CHECK(0);
}

int main(void) {
    volatile size_t too_much = SIZE_MAX;
    char text[8] = "";
    int ends[2];
    setvbuf(stdout, NULL, _IONBF, 0);
    allocate();
    CHECK(malloc(too_much) == NULL && errno == ENOMEM && calloc(too_much, too_much) == NULL);
    free(memalign(4096, 10));
    free(valloc(10));
    printf("the first free descriptor is %d\n", dup(0));
    in_child(allocate);
    in_child(exec_a_shell);

    for (int fd = 3; fd < 1024; fd++) close(fd);
    allocate();
    CHECK(pipe(ends) == 0 && write(ends[1], "intact", 7) == 7);
    for (int fd = 5; fd < 1000; fd++) dup2(ends[0], fd);
    allocate();
    in_child(allocate);
    CHECK(read(999, text, sizeof text) == 7);
    for (int fd = 5; fd < 1000; fd++) CHECK(close(fd) == 0);
    puts(text);
    return 7;
}
