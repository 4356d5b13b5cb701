/* Probes. They are set up once in a process, so each case has its own. */

#include <pthread.h>

#include "report.h"

static void start(uint32_t flags) {
    bareperf_options options = BAREPERF_OPTIONS;
    options.events = "page-faults:u";
    options.flags = flags;
    options.slowest = flags ? 2 : 0;
    CHECK(bareperf_probes_set_up(&options, NULL, 0) == BAREPERF_OK);
}

static int leaves_early(size_t pages) {
    BAREPERF_SCOPE("early");
    touch_pages(pages);
    if (pages > 0) return 1;
    touch_pages(1000);
    return 0;
}

static void scopes_keys_and_sites(void) {
    static const char *const names[] = {"small", "lar\"ge"};
    static bareperf_site named = BAREPERF_SITE("named", 2, names, 1), rare = BAREPERF_SITE("rare", 0, NULL, 10);
    bareperf_site first, second;
    char name[] = "jit:17";
    start(BAREPERF_HISTOGRAMS);
    CHECK(bareperf_site_register(&first, name) == BAREPERF_OK && bareperf_site_register(&second, name) == BAREPERF_OK);
    name[0] = 0;
    CHECK(leaves_early(50) && leaves_early(50));
    for (size_t call = 0; call < 1000; call++) {
        BAREPERF_SCOPE_KEY("keyed", 2, call % 4);
        BAREPERF_SCOPE_AT(&named, call % 2, 0);
        BAREPERF_SCOPE_AT(&rare, 0, 0);
        BAREPERF_SCOPE_AT(call % 2 ? &first : &second, 5, 4242);
    }
    take_report(BAREPERF_JSON | BAREPERF_RESET);
    CHECK(FIGURE("early", "calls") == 2 && is_about(FIGURE("early", "total"), 100) && strstr(report, "leaves_early"));
    CHECK(FIGURE("keyed[1]", "calls") == 250 && FIGURE("keyed[other]", "calls") == 500);
    CHECK(FIGURE("named[small]", "calls") == 500 && FIGURE("named[lar\\\"ge]", "calls") == 500);
    CHECK(FIGURE("rare", "calls") == 1000 && FIGURE("rare", "skipped_calls") > 800 && FIGURE("rare", "skipped_calls") < 980);
    CHECK(FIGURE("jit:17", "calls") == 1000 && strstr(report, "\"tag\": 4242"));
    take_report(BAREPERF_JSON);
    CHECK(FIGURE("early", "calls") == 0);
}

static pthread_barrier_t together;

static void *hit_at_once(void *unused) {
    pthread_barrier_wait(&together);
    for (int call = 0; call < 1000; call++) {
        BAREPERF_SCOPE("at once");
    }
    return unused;
}

static void first_use_sets_up_and_loses_no_call(void) {
    pthread_t threads[8];
    char message[512];
    bareperf_options options = BAREPERF_OPTIONS;
    setenv("BAREPERF_EVENTS", "page-faults:u,dummy:u", 1);
    pthread_barrier_init(&together, NULL, 8);
    for (int each = 0; each < 8; each++) CHECK(pthread_create(&threads[each], NULL, hit_at_once, NULL) == 0);
    for (int each = 0; each < 8; each++) pthread_join(threads[each], NULL);
    take_report(BAREPERF_JSON);
    CHECK(FIGURE("at once", "calls") == 8000 && FIGURE("at once", "unattached") == 0 && strstr(report, "dummy:u"));
    CHECK(bareperf_probes_set_up(&options, message, sizeof message) == BAREPERF_ERROR_ALREADY_SET_UP);
    CHECK(strstr(message, "earlier"));
}

static void *end_it(void *scope) {
    BAREPERF_SCOPE("other thread");
    bareperf_scope_end((bareperf_scope *)scope);
    return NULL;
}

static void a_scope_that_changes_threads_is_marked(void) {
    static bareperf_site site = BAREPERF_SITE("moved", 0, NULL, 1);
    bareperf_scope scope;
    pthread_t thread;
    start(BAREPERF_SELF_COST);
    bareperf_scope_begin(&scope, &site, 0, 0);
    CHECK(pthread_create(&thread, NULL, end_it, &scope) == 0 && pthread_join(thread, NULL) == 0);
    bareperf_scope_end(&scope);
    bareperf_scope_begin(&scope, &site, 0, 0);
    bareperf_scope_end(&scope);
    take_report(BAREPERF_JSON);
    CHECK(FIGURE("moved", "calls") == 1 && FIGURE("moved", "unattached") == 1);
    CHECK(FIGURE("moved", "recursive_calls") == 0 && FIGURE("moved", "unfinished") == 0);
}

/* A block that a fiber took to another thread, with no word to the probes. */
static void *end_a_block(void *scope) {
    bareperf_guard_end_((bareperf_scope *)scope);
    return NULL;
}

static void so_is_one_on_the_quick_path(void) {
    bareperf_options options = BAREPERF_OPTIONS;
    static bareperf_site site = BAREPERF_SITE("quick", 0, NULL, 1);
    bareperf_scope scope;
    pthread_t thread;
    options.events = "";
    CHECK(bareperf_probes_set_up(&options, NULL, 0) == BAREPERF_OK);
    for (int round = 0; round < 3; round++) {
        scope.closing_ = bareperf_block_(&scope.key_, &site);
        if (round != 1) end_a_block(&scope);
        if (round == 1) CHECK(pthread_create(&thread, NULL, end_a_block, &scope) == 0 && pthread_join(thread, NULL) == 0);
    }
    take_report(BAREPERF_JSON);
    CHECK(FIGURE("quick", "calls") == 2 && FIGURE("quick", "unattached") == 1 && FIGURE("quick", "recursive_calls") == 0);
}

static void calls_overlap_and_sites_that_are_alike_are_one(void) {
    bareperf_scope scopes[2];
    start(0);
    for (int each = 0; each < 2; each++) {
        bareperf_site site = BAREPERF_SITE("in flight", 0, NULL, 1);
        bareperf_scope_begin(&scopes[each], &site, 0, 0);
    }
    bareperf_scope_end(&scopes[0]);
    touch_pages(500);
    bareperf_scope_end(&scopes[1]);
    take_report(BAREPERF_JSON);
    CHECK(FIGURE("in flight", "calls") == 2 && is_about(FIGURE("in flight", "total"), 500));
}

static void fibers_have_their_own_turns(void) {
    static bareperf_site site = BAREPERF_SITE("fiber", 2, NULL, 1), inner = BAREPERF_SITE("inner", 0, NULL, 1);
    bareperf_fiber fibers[2], copy;
    bareperf_scope scope;
    CHECK(bareperf_fiber_begin(&fibers[0], &site, 0, 0) == BAREPERF_ERROR_NO_FIBERS);
    start(BAREPERF_FIBERS);
    for (size_t each = 0; each < 2; each++) CHECK(bareperf_fiber_begin(&fibers[each], &site, each, 0) == BAREPERF_OK);
    CHECK(bareperf_fiber_switch(&fibers[0]) == BAREPERF_OK);
    bareperf_scope_begin(&scope, &inner, 0, 0);
    touch_pages(100);
    CHECK(bareperf_fiber_switch(&fibers[1]) == BAREPERF_OK);
    touch_pages(300);
    CHECK(bareperf_fiber_switch(NULL) == BAREPERF_OK);
    touch_pages(900);
    CHECK(bareperf_fiber_switch(&fibers[0]) == BAREPERF_OK);
    touch_pages(100);
    bareperf_scope_end(&scope);
    copy = fibers[0];
    CHECK(bareperf_fiber_switch(&copy) == BAREPERF_ERROR_BAD_ARGUMENT);
    CHECK(bareperf_fiber_end(&fibers[0]) == BAREPERF_OK && bareperf_fiber_end(&fibers[1]) == BAREPERF_OK);
    CHECK(bareperf_fiber_end(&fibers[0]) == BAREPERF_ERROR_BAD_ARGUMENT && bareperf_fiber_end(NULL) != BAREPERF_OK);
    take_report(BAREPERF_JSON);
    CHECK(is_about(FIGURE("inner", "total"), 200) && is_about(FIGURE("fiber[1]", "total"), 300));
    CHECK(FIGURE("fiber[0]", "polls") == 2);
}

static void bad_arguments_give_errors(void) {
    struct {
        bareperf_options known;
        uint64_t later;
    } newer = {BAREPERF_OPTIONS, 1};
    bareperf_options *options = &newer.known;
    bareperf_site site;
    bareperf_scope scope;
    char message[512];
    int ends[2];
    CHECK(bareperf_probes_set_up(NULL, NULL, 0) == BAREPERF_ERROR_BAD_ARGUMENT);
    options->size = 0;
    CHECK(bareperf_probes_set_up(options, message, sizeof message) && strstr(message, "BAREPERF_OPTIONS"));
    options->size = sizeof newer;
    CHECK(bareperf_probes_set_up(options, message, sizeof message) && strstr(message, "does not know"));
    newer.later = 0;
    options->slowest = 5000;
    CHECK(bareperf_probes_set_up(options, message, sizeof message) && strstr(message, "at most 1024"));
    options->slowest = 0;
    options->events = "nonsense";
    CHECK(bareperf_probes_set_up(options, NULL, 0) == BAREPERF_ERROR_BAD_NAME);
    options->events = NULL;
    CHECK(bareperf_probes_set_up(options, message, sizeof message) == BAREPERF_OK && message[0] == 0);

    CHECK(bareperf_site_register(NULL, "a") && bareperf_site_register(&site, NULL));
    CHECK(bareperf_site_register(&site, "") == BAREPERF_ERROR_BAD_NAME);
    bareperf_scope_begin(&scope, &site, 0, 0);
    bareperf_scope_end(&scope);
    bareperf_scope_begin(&scope, NULL, 0, 0);
    bareperf_scope_end(&scope);
    bareperf_scope_begin(NULL, &site, 0, 0);
    bareperf_scope_end(NULL);
    CHECK(bareperf_report_pass(NULL, NULL, BAREPERF_JSON) && bareperf_report_write(1, 99) && bareperf_report_write(-1, 0));
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    CHECK(bareperf_report_write(ends[1], BAREPERF_JSON) == BAREPERF_ERROR_WRITE_FAILED);
}

static void a_child_starts_from_zero(void) {
    leaves_early(30);
    take_report(BAREPERF_JSON);
    CHECK(FIGURE("early", "calls") == 1 && is_about(FIGURE("early", "total"), 30));
}

static void forks(void) {
    start(0);
    leaves_early(200);
    in_child(a_child_starts_from_zero);
}

int main(void) {
    in_child(scopes_keys_and_sites);
    in_child(first_use_sets_up_and_loses_no_call);
    in_child(a_scope_that_changes_threads_is_marked);
    in_child(so_is_one_on_the_quick_path);
    in_child(calls_overlap_and_sites_that_are_alike_are_one);
    in_child(fibers_have_their_own_turns);
    in_child(bad_arguments_give_errors);
    in_child(forks);
    return 0;
}
