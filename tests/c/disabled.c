/* Every probe, in a program that is built with BAREPERF_DISABLED as C and as C++, and has no library. */

#include <bareperf.h>

static const char *const names[] = {"a", "b"};
static bareperf_site site = BAREPERF_SITE("VANISHES", 2, names, 100);

static void ignore(void *context, const char *text, size_t length) {
    (void)context, (void)text, (void)length;
}

int main(int count, char **arguments) {
    const bareperf_options options = BAREPERF_OPTIONS;
    const size_t key = (size_t)count;
    const uint64_t tag = 7;
    bareperf_site registered;
    bareperf_fiber fiber;
    bareperf_scope scope;
    int failures = bareperf_probes_set_up(&options, arguments[0], 0) + bareperf_site_register(&registered, arguments[0]);
    BAREPERF_SCOPE("VANISHES");
    BAREPERF_SCOPE_KEY("VANISHES", 4, key);
    BAREPERF_SCOPE_AT(&site, key, tag);
    BAREPERF_SCOPE_AT(&registered, 0, 0);
    bareperf_scope_begin(&scope, &site, 0, 0);
    bareperf_scope_end(&scope);
    failures += bareperf_fiber_begin(&fiber, &site, 0, 0);
    failures += bareperf_fiber_switch(&fiber) + bareperf_fiber_end(&fiber);
    failures += bareperf_report_pass(ignore, &site, BAREPERF_JSON | BAREPERF_RESET) + bareperf_report_write(2, BAREPERF_TABLE);
    bareperf_probes_shut_down();
    return failures != 0 && *bareperf_strerror(failures);
}
