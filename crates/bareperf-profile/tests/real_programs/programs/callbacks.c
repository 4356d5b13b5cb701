#include "common.h"
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

static APART void work(char *pages) { touch_100(pages); }

static APART int compare(const void *left, const void *right) { work(fresh_pages()); return 0; }
static APART void sort(void) { int two[2] = {0}; qsort(two, 2, sizeof *two, compare); STAY; }

static APART void handler(int signal) { work(fresh_pages()); STAY; }
static APART void interrupted(void) { signal(SIGUSR1, handler); raise(SIGUSR1); STAY; }

static APART void *thread(void *unused) { work(fresh_pages()); return 0; }

/* Its frame's address is kept in memory. */
static APART void realigned(int size) {
    _Alignas(128) volatile char aligned[128];
    volatile char variable[size];
    aligned[0] = variable[0] = 1;
    work(fresh_pages());
    STAY;
}

static APART void fiber(void) { work(fresh_pages()); STAY; }

static APART void run_fiber(void) {
    static ucontext_t back, context;
    static char stack[1 << 16];
    memset(stack, 0, sizeof stack);
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    context.uc_link = &back;
    makecontext(&context, fiber, 0);
    swapcontext(&back, &context);
}

/* The kernel's copy of the stack ends at the first page that was never touched. */
static APART void with_buffer(void) {
    volatile char buffer[1 << 19];
    buffer[0] = 1;
    work(fresh_pages());
    STAY;
}

static APART void descend(int frames) {
    volatile char filler[1024];
    filler[0] = 1;
    if (frames) descend(frames - 1); else work(fresh_pages());
    STAY;
}

int main(int count, char **arguments) {
    if (count > 2) {
        with_buffer();
        return 0;
    } else if (count > 1) {
        descend(atoi(arguments[1]));
        return 0;
    }
    pthread_t other;
    sort();
    interrupted();
    realigned(count);
    run_fiber();
    return pthread_create(&other, 0, thread, 0) || pthread_join(other, 0);
}
