#include "common.h"
#include <pthread.h>
#include <signal.h>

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

static APART void descend(int frames) {
    volatile char filler[1024];
    filler[0] = 1;
    if (frames) descend(frames - 1); else work(fresh_pages());
    STAY;
}

int main(int count, char **arguments) {
    if (count > 1) {
        descend(atoi(arguments[1]));
        return 0;
    }
    pthread_t other;
    sort();
    interrupted();
    realigned(count);
    return pthread_create(&other, 0, thread, 0) || pthread_join(other, 0);
}
