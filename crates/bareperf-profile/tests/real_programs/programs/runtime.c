/* Runs two copies of a function from anonymous memory, and names them as the argument says. */
#include "common.h"
#include <stdint.h>
#include <sys/stat.h>
#include <fcntl.h>
#include <time.h>

extern char __start_movable[], __stop_movable[];
__attribute__((section("movable"), used)) static void template(char *pages) { touch_100(pages); }

static void log_load(FILE *dump, const char *name, char *code, uint64_t size, uint64_t index) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint32_t head[] = {0, 56 + strlen(name) + 1 + size};
    uint64_t body[] = {now.tv_sec * 1000000000ull + now.tv_nsec, 0, (uint64_t)code, (uint64_t)code, size, index};
    fwrite(head, sizeof head, 1, dump);
    fwrite(body, sizeof body, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(code, size, 1, dump);
}

static APART void run(char *code) { ((void (*)(char *))code)(fresh_pages()); STAY; }

int main(int count, char **arguments) {
    size_t size = __stop_movable - __start_movable;
    char *first = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *second = memcpy(first + 1024, __start_movable, size), path[64];
    memcpy(first, __start_movable, size);
    __builtin___clear_cache(first, first + 4096);

    if (!strcmp(arguments[1], "dump")) {
        FILE *dump = fopen("jit-1.dump", "w+");
        uint32_t header[10] = {0x4a695444, 1, sizeof header};
        fwrite(header, sizeof header, 1, dump);
        mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
        log_load(dump, "gone before it ran", first, size, 1);
        log_load(dump, "first", first, size, 2);
        log_load(dump, "second one", second, size, 3);
        run(first);
        run(second);
        log_load(dump, "too late", second, size, 4);
        return 0;
    }
    sprintf(path, "/tmp/perf-%d.map", getpid());
    if (symlink(path, "map")) return 1;
    int is_stale = !strcmp(arguments[1], "stale");
    if (!is_stale) run(first), run(second);
    FILE *map = fopen(path, "w");
    if (is_stale) fputs("0 ffffffffffff stale\n", map);
    else fprintf(map, "%lx %zx first\n0x%lx 0x%zx second one\n", (long)first, size, (long)second, size);
    fclose(map);
    if (is_stale) {
        utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0);
        run(first);
    }
}
