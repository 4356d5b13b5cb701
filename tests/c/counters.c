/* Counters, and every way to misuse them that must give an error. */

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#include "check.h"

static bareperf_counters *counters;
static char message[512];

static void counts_regions_and_time(void) {
    uint64_t outer[2], inner[3] = {0, 0, 77}, timed[2], before, after;
    CHECK(bareperf_counters_length(counters) == 2);
    CHECK(bareperf_counters_read_timed(counters, timed, 2, &before) == BAREPERF_OK);
    CHECK(bareperf_counters_read(counters, outer, 2) == BAREPERF_OK);
    touch_pages(100);
    CHECK(bareperf_counters_read(counters, inner, 3) == BAREPERF_OK);
    touch_pages(200);
    CHECK(bareperf_counters_since(counters, inner, inner, 3) == BAREPERF_OK);
    CHECK(bareperf_counters_since(counters, outer, outer, 2) == BAREPERF_OK);
    CHECK(is_about(inner[0], 200) && is_about(outer[0], 300) && outer[1] == 0 && inner[2] == 77);
    CHECK(bareperf_counters_read_timed(counters, timed, 2, &after) == BAREPERF_OK);
    CHECK(timed[0] >= 300 && after > before);
}

static void describes_itself(void) {
    char name[14];
    CHECK(bareperf_counters_name(counters, 0, name, 14) == BAREPERF_OK && !strcmp(name, "page-faults:u"));
    CHECK(bareperf_counters_name(counters, 0, name, 13) == BAREPERF_ERROR_SHORT_BUFFER && strlen(name) == 12);
    CHECK(bareperf_counters_name(counters, 2, name, 14) == BAREPERF_ERROR_BAD_ARGUMENT);
    CHECK(!bareperf_counters_in_user_space(counters, message, sizeof message) && strstr(message, "software"));
    for (int status = 0; status <= BAREPERF_ERROR_FAILED; status++) {
        CHECK(strcmp(bareperf_strerror(status), bareperf_strerror(-1)) != 0);
    }
}

static void refuses_bad_arguments(void) {
    uint64_t values[2] = {5, 6}, time;
    bareperf_counters *none = counters;
    char tiny[4] = "xxx";
    CHECK(bareperf_counters_read(NULL, values, 2) == BAREPERF_ERROR_BAD_ARGUMENT);
    CHECK(bareperf_counters_read(counters, NULL, 2) == BAREPERF_ERROR_BAD_ARGUMENT);
    CHECK(bareperf_counters_since(NULL, values, values, 2) == BAREPERF_ERROR_BAD_ARGUMENT);
    CHECK(bareperf_counters_since(counters, NULL, NULL, 2) == BAREPERF_ERROR_BAD_ARGUMENT);
    CHECK(bareperf_counters_read_timed(counters, values, 2, NULL) == BAREPERF_ERROR_BAD_ARGUMENT);
    CHECK(bareperf_counters_read(counters, values, 1) == BAREPERF_ERROR_SHORT_BUFFER);
    CHECK(bareperf_counters_since(counters, values, values, 0) == BAREPERF_ERROR_SHORT_BUFFER);
    CHECK(bareperf_counters_read_timed(counters, values, 1, &time) == BAREPERF_ERROR_SHORT_BUFFER);
    CHECK(values[0] == 5 && values[1] == 6);

    CHECK(bareperf_counters_open(NULL, "dummy", NULL, 0) == BAREPERF_ERROR_BAD_ARGUMENT);
    CHECK(bareperf_counters_open(&none, NULL, NULL, 9) == BAREPERF_ERROR_BAD_ARGUMENT && none == NULL);
    CHECK(bareperf_counters_open(&none, "page-falts", message, sizeof message) == BAREPERF_ERROR_BAD_NAME);
    CHECK(strstr(message, "page-faults"));
    CHECK(bareperf_counters_open(&none, "page-falts", tiny, 3) == BAREPERF_ERROR_BAD_NAME && strlen(tiny) == 2);
    CHECK(bareperf_counters_open(&none, "cs:u", message, sizeof message) == BAREPERF_ERROR_BAD_ARGUMENT);
    CHECK(strstr(message, "drop :u"));
    bareperf_counters_close(NULL);
}

static void *on_a_small_thread(void *unused) {
    uint64_t values[2];
    bareperf_counters *own;
    CHECK(bareperf_counters_read(counters, values, 2) == BAREPERF_ERROR_WRONG_THREAD);
    CHECK(bareperf_counters_since(counters, values, values, 2) == BAREPERF_ERROR_WRONG_THREAD);
    CHECK(bareperf_counters_open(&own, "page-faults:u", NULL, 0) == BAREPERF_OK);
    CHECK(bareperf_counters_read_timed(own, values, 1, values + 1) == BAREPERF_OK);
    bareperf_counters_close(own);
    return unused;
}

/* The second thread gets the first one's stack, and so its thread pointer. */
static void *open_or_read(void *place) {
    bareperf_counters **shared = (bareperf_counters **)place;
    uint64_t value, time;
    if (*shared == NULL) {
        CHECK(bareperf_counters_open(shared, "page-faults:u", NULL, 0) == BAREPERF_OK);
        return NULL;
    }
    CHECK(bareperf_counters_read(*shared, &value, 1) == BAREPERF_ERROR_WRONG_THREAD);
    CHECK(bareperf_counters_read_timed(*shared, &value, 1, &time) == BAREPERF_ERROR_WRONG_THREAD);
    bareperf_counters_close(*shared);
    return NULL;
}

static void after_a_fork(void) {
    uint64_t values[2];
    CHECK(bareperf_counters_read(counters, values, 2) == BAREPERF_ERROR_FORKED);
    bareperf_counters_close(counters);
}

static void with_a_descriptor_taken(void) {
    uint64_t value;
    bareperf_protect_descriptors(100);
    CHECK(bareperf_counters_open(&counters, "page-faults:u", NULL, 0) == BAREPERF_OK);
    CHECK(fcntl(100, F_GETFD) == FD_CLOEXEC && dup2(open("/dev/zero", O_RDONLY), 100) == 100);
    errno = 0;
    CHECK(bareperf_counters_read(counters, &value, 1) == BAREPERF_ERROR_DESCRIPTOR_LOST && errno == 0);
    bareperf_counters_close(counters);
    CHECK(fcntl(100, F_GETFD) == 0);
}

int main(void) {
    pthread_t thread;
    pthread_attr_t small;
    int first_free = dup(0);
    close(first_free);
    CHECK(bareperf_counters_open(&counters, "page-faults:u,dummy:u", message, sizeof message) == BAREPERF_OK);
    describes_itself();
    refuses_bad_arguments();
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, small_stack());
    CHECK(pthread_create(&thread, &small, on_a_small_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    for (int each = 0; each < 2; each++) {
        static bareperf_counters *shared;
        CHECK(pthread_create(&thread, NULL, open_or_read, &shared) == 0 && pthread_join(thread, NULL) == 0);
    }
    in_child(after_a_fork);
    in_child(with_a_descriptor_taken);
    counts_regions_and_time();
    bareperf_counters_close(counters);
    CHECK(dup(0) == first_free);
    return 0;
}
