/* For a guest whose counts are exact: a loop of N instructions counts N and one constant. */

#include <pthread.h>

#include "report.h"

static bareperf_counters *counters;

static void run_instructions(uint64_t instructions) {
    uint64_t rounds = instructions / 2;
#ifdef __x86_64__
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(rounds) : : "cc");
#else
    __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(rounds) : : "cc");
#endif
}

/* The least of a few, since an emulator may count an interrupt's instructions too. */
__attribute__((noinline)) static uint64_t count(uint64_t instructions, size_t events) {
    uint64_t least = UINT64_MAX, values[BAREPERF_MAX_EVENTS];
    for (int round = 0; round < 9; round++) {
        CHECK(bareperf_counters_read(counters, values, events) == BAREPERF_OK);
        run_instructions(instructions);
        CHECK(bareperf_counters_since(counters, values, values, events) == BAREPERF_OK);
        if (values[0] < least) least = values[0];
    }
    return least;
}

static void *on_another_thread(void *unused) {
    uint64_t values[2];
    CHECK(bareperf_counters_read(counters, values, bareperf_counters_length(counters)) == BAREPERF_ERROR_WRONG_THREAD);
    return unused;
}

static void after_a_fork(void) {
    uint64_t values[2];
    CHECK(bareperf_counters_read(counters, values, bareperf_counters_length(counters)) == BAREPERF_ERROR_FORKED);
}

static void counts(const char *events, size_t capacity) {
    pthread_t thread;
    uint64_t value;
    CHECK(bareperf_counters_open(&counters, events, NULL, 0) == BAREPERF_OK);
    CHECK(bareperf_counters_in_user_space(counters, NULL, 0));
    CHECK(count(10000, capacity) - count(2000, capacity) == 8000 && count(2000, capacity) < 2400);
    CHECK(bareperf_counters_read(counters, &value, 0) == BAREPERF_ERROR_SHORT_BUFFER);
    CHECK(pthread_create(&thread, NULL, on_another_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    in_child(after_a_fork);
    bareperf_counters_close(counters);
}

__attribute__((noinline)) static void scoped(size_t key, uint64_t instructions) {
    BAREPERF_SCOPE_KEY("loop", 2, key);
    run_instructions(instructions);
}

int main(void) {
    counts("instructions:u", 1);
    counts("instructions:u", 5);
    counts("instructions:u,cycles:u", 2);
    setenv("BAREPERF_EVENTS", "instructions:u", 1);
    for (int round = 0; round < 9; round++) {
        scoped(0, 2000);
        scoped(1, 10000);
    }
    take_report(BAREPERF_JSON);
    CHECK(FIGURE("loop[1]", "min") - FIGURE("loop[0]", "min") == 8000);
    return bareperf_report_write(1, BAREPERF_TABLE);
}
