/* The instructions of reads and scopes from C, in a guest whose counts are exact. With PEERS, also those of libperf
 * and PAPI. It prints the benchmark's lines. Each figure runs from a function's entry to its return. */

#include "check.h"

#ifdef PEERS
#include <linux/perf_event.h>
#include <papi.h>
#include <perf/core.h>
#include <perf/evsel.h>
#include <perf/threadmap.h>
#endif

#ifdef __x86_64__
#define ARCH "x86_64"
#else
#define ARCH "aarch64"
#endif

/* Any function whose arguments go in registers. */
typedef int subject(uintptr_t, uintptr_t, uintptr_t, uintptr_t);
#define SUBJECT(function) ((subject *)(void (*)(void))(function))

subject just_return;
__asm__(".text\n just_return: ret");

static bareperf_counters *ruler;

__attribute__((noipa)) static uint64_t least(subject *function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) {
    uint64_t least = UINT64_MAX, count;
    for (int round = 0; round < 50; round++) {
        CHECK(bareperf_counters_read(ruler, &count, 1) == BAREPERF_OK);
        function(a, b, c, d);
        CHECK(bareperf_counters_since(ruler, &count, &count, 1) == BAREPERF_OK);
        if (count < least) least = count;
    }
    return least;
}

static void report(const char *row, const char *whose, subject *function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) {
    uint64_t instructions;
    CHECK(bareperf_counters_open(&ruler, "cycles", NULL, 0) == BAREPERF_OK);
    instructions = least(function, a, b, c, d) - least(just_return, a, b, c, d) + 1;
    printf("%s-" ARCH "\t%s\tinstructions\t%llu\n", row, whose, (unsigned long long)instructions);
    fflush(stdout);
    bareperf_counters_close(ruler);
}

static void reads(void) {
    static const char *const rows[] = {"c-read", "c-read2"};
    static const char *const events[] = {"instructions:u", "instructions:u,instructions:u"};
    for (size_t each = 0; each < 2; each++) {
        bareperf_counters *counters;
        uint64_t values[2];
        CHECK(bareperf_counters_open(&counters, events[each], NULL, 0) == BAREPERF_OK);
        CHECK(bareperf_counters_in_user_space(counters, NULL, 0));
        report(rows[each], "bareperf", SUBJECT(bareperf_counters_read), (uintptr_t)counters, (uintptr_t)values, each + 1, 0);
        bareperf_counters_close(counters);
    }
}

static void empty_scope(void) {
    BAREPERF_SCOPE("empty");
}

static void scope_with_no_options(void) {
    bareperf_options options = BAREPERF_OPTIONS;
    options.events = "instructions:u,instructions:u";
    CHECK(bareperf_probes_set_up(&options, NULL, 0) == BAREPERF_OK);
    empty_scope();
    report("c-scope2", "bareperf", SUBJECT(empty_scope), 0, 0, 0, 0);
}

static void scope_from_the_environment(void) {
    setenv("BAREPERF_EVENTS", "instructions:u,instructions:u", 1);
    empty_scope();
    report("c-scope2-from-env", "bareperf", SUBJECT(empty_scope), 0, 0, 0, 0);
}

#ifdef PEERS
static void libperf(void) {
    struct perf_event_attr attr = {.size = sizeof attr, .config = PERF_COUNT_HW_INSTRUCTIONS, .exclude_kernel = 1};
    struct perf_thread_map *thread = perf_thread_map__new_dummy();
    struct perf_counts_values counts;
    struct perf_evsel *event;
#ifdef __aarch64__
    attr.config1 = 2; /* Asks for user reads. */
#endif
    libperf_init(NULL);
    event = perf_evsel__new(&attr);
    perf_thread_map__set_pid(thread, 0, 0);
    CHECK(perf_evsel__open(event, NULL, thread) == 0);
    CHECK(perf_evsel__mmap(event, 0) == 0);
    CHECK(perf_evsel__read(event, 0, 0, &counts) == 0 && counts.val > 0);
    report("read", "libperf", SUBJECT(perf_evsel__read), (uintptr_t)event, 0, 0, (uintptr_t)&counts);
    report("c-read", "libperf", SUBJECT(perf_evsel__read), (uintptr_t)event, 0, 0, (uintptr_t)&counts);
}

static void papi(void) {
    static const char *const events[] = {"perf::INSTRUCTIONS", "perf::INSTRUCTIONS:u=1", "perf::INSTRUCTIONS:u=1:k=0", "perf::INSTRUCTIONS:k=0:u=1:h=0"};
    static const char *const rows[][2] = {{"read", "c-read"}, {"read2", "c-read2"}, {NULL, NULL}, {"read4", NULL}};
    long long values[4];
    int set = PAPI_NULL;
    CHECK(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT && PAPI_create_eventset(&set) == PAPI_OK);
    for (int each = 0; each < 4; each++) {
        int status = PAPI_add_named_event(set, events[each]);
        if (status != PAPI_OK) {
            printf("PAPI on " ARCH " cannot add %s: %s; %s\n", events[each], PAPI_strerror(status), PAPI_get_component_info(0)->disabled_reason);
            fflush(stdout);
            return;
        }
        CHECK(PAPI_start(set) == PAPI_OK && PAPI_read(set, values) == PAPI_OK && values[0] > 0);
        for (int row = 0; row < 2 && rows[each][row] != NULL; row++) {
            const char *whose = PAPI_get_component_info(0)->fast_counter_read ? "PAPI" : "PAPI by read(2)";
            report(rows[each][row], whose, SUBJECT(PAPI_read), (uintptr_t)set, (uintptr_t)values, 0, 0);
        }
        CHECK(PAPI_stop(set, values) == PAPI_OK);
    }
}
#endif

int main(void) {
    in_child(reads);
    in_child(scope_with_no_options);
    in_child(scope_from_the_environment);
#ifdef PEERS
    in_child(libperf);
    in_child(papi);
#endif
    return 0;
}
