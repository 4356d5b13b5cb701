#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa))
/* Keeps the call before it from becoming a jump. */
#define STAY __asm__ volatile("")
/* At least as large as any page. */
#define STRIDE 65536

static char *fresh_pages(void) {
    char *pages = mmap(0, 100 * STRIDE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, 100 * STRIDE, MADV_NOHUGEPAGE);
    return pages;
}

static inline __attribute__((always_inline)) void touch_100(volatile char *pages) {
    for (int page = 0; page < 100; page++) pages[page * STRIDE] = 1;
}

/* Prints a line, and waits for the input to end. */
static inline void pause_for_the_test(void) {
    char byte;
    if (write(1, "\n", 1) != 1 || read(0, &byte, 1) < 0) exit(1);
}
