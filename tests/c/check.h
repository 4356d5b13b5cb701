/* What the tests of the C libraries share. Each program passes by exiting with 0. */

#ifndef CHECK_H
#define CHECK_H

#include <bareperf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                           \
    do {                                                                           \
        if (!(condition)) {                                                        \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);  \
            _exit(1);                                                              \
        }                                                                          \
    } while (0)

/* Takes one page fault for each. */
static inline void touch_pages(size_t pages) {
    const size_t stride = 64 << 10;
    char *start = (char *)mmap(NULL, pages * stride, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    madvise(start, pages * stride, MADV_NOHUGEPAGE);
    for (size_t page = 0; page < pages; page++) ((volatile char *)start)[page * stride] = 1;
    munmap(start, pages * stride);
}

/* Code and stack take a few faults of their own. */
static inline int is_about(uint64_t faults, uint64_t pages) {
    return faults >= pages && faults <= pages + 20;
}

/* 16 KiB, or the least that the C library allows. */
static inline size_t small_stack(void) {
    long least = sysconf(_SC_THREAD_STACK_MIN);
    return least > 16384 ? (size_t)least : 16384;
}

static inline void in_child(void (*work)(void)) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

#endif
