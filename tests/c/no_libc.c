/* Counts in a program that is linked with -nostdlib, and so has no thread-local storage either. */

#include <bareperf.h>

static volatile char pages[50][64 << 10];

static int count(void) {
    bareperf_counters *counters;
    uint64_t faults;
    char message[64];
    if (bareperf_counters_open(&counters, "page-faults:u", message, sizeof message)) return 1;
    if (bareperf_counters_read(counters, &faults, 1)) return 2;
    for (int page = 0; page < 50; page++) pages[page][0] = 1;
    if (bareperf_counters_since(counters, &faults, &faults, 1) || faults == 0 || faults > 70) return 3;
    bareperf_counters_close(counters);
    /* Where there is a PMU, this takes the read from registers. */
    if (bareperf_counters_open(&counters, "instructions:u", message, sizeof message)) return message[0] == 0;
    return bareperf_counters_read(counters, &faults, 1) || faults == 0 ? 4 : 0;
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer)) void _start(void) {
    __asm__ volatile("syscall" : : "a"(231), "D"(count()));
}
#else
void _start(void) {
    register long status __asm__("x0") = count();
    __asm__ volatile("mov x8, #94\n svc #0" : : "r"(status));
}
#endif
