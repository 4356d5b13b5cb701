/* bareperf: Linux performance counters and probes, for C99 and C++11.
 *
 *     void parse(const char *text) {
 *         BAREPERF_SCOPE("parse");
 *         ...
 *     }
 *
 *     cc main.c $(pkg-config --cflags --libs bareperf)
 *     BAREPERF_EVENTS=cycles,page-faults BAREPERF_REPORT=/dev/stderr ./a.out
 *
 * Nothing here uses the heap or changes errno. The counters need no C library either.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef BAREPERF_H
#define BAREPERF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors
 *
 * A function that can fail returns one of these, and a later release may add more. One that takes `message`
 * and `capacity` also writes there the cause and the cure on this machine. The message may be null; it always
 * ends in a NUL, and 512 bytes hold all of it. */

#define BAREPERF_OK 0
#define BAREPERF_ERROR_BAD_ARGUMENT 1
#define BAREPERF_ERROR_SHORT_BUFFER 2
#define BAREPERF_ERROR_WRONG_THREAD 3
#define BAREPERF_ERROR_FORKED 4
#define BAREPERF_ERROR_BAD_NAME 5
#define BAREPERF_ERROR_NOT_SUPPORTED 6
#define BAREPERF_ERROR_NOT_PERMITTED 7
#define BAREPERF_ERROR_LIMIT 8
#define BAREPERF_ERROR_NO_COUNTER 9
#define BAREPERF_ERROR_PARTIAL 10
#define BAREPERF_ERROR_DESCRIPTOR_LOST 11
#define BAREPERF_ERROR_ALREADY_SET_UP 12
#define BAREPERF_ERROR_NO_FIBERS 13
#define BAREPERF_ERROR_WRITE_FAILED 14
#define BAREPERF_ERROR_FAILED 15

/* What a status means in general, and what to do about it. The text is static. */
#ifdef BAREPERF_DISABLED
__attribute__((weak)) /* Disabled probes never fail, so a program with no counters needs no library for it. */
#endif
const char *bareperf_strerror(int status);

/* ---- Counters
 *
 *     bareperf_counters *counters;
 *     uint64_t begin[2], values[2];
 *     char message[512];
 *     if (bareperf_counters_open(&counters, "cycles:u,instructions:u", message, sizeof message)) ...
 *     if (bareperf_counters_read(counters, begin, 2)) ...
 *     work();
 *     if (bareperf_counters_since(counters, begin, values, 2)) ...
 *
 * They count the thread that opens them, from then on. Every value is a whole count, and anything less is an
 * error, after which the values are as they were. Reads work in a signal handler too. */

#define BAREPERF_MAX_EVENTS 16

typedef struct bareperf_counters bareperf_counters;

/* Opens a list of events by perf's names. After a failure, `*counters` is null. */
int bareperf_counters_open(bareperf_counters **counters, const char *events, char *message, size_t capacity);

/* Any thread may close them, once no other uses them. Null is ignored. */
void bareperf_counters_close(bareperf_counters *counters);

/* Writes each event's count to `values`, which has room for `capacity` of them. It is quickest if that is
 * just the number of events. */
int bareperf_counters_read(const bareperf_counters *counters, uint64_t *values, size_t capacity);

/* The same, with the time that the thread has run since the open. */
int bareperf_counters_read_timed(const bareperf_counters *counters, uint64_t *values, size_t capacity,
                                 uint64_t *nanoseconds);

/* Writes to `values` what has been counted since the read into `begin`. The two may be the same array. */
int bareperf_counters_since(const bareperf_counters *counters, const uint64_t *begin, uint64_t *values,
                            size_t capacity);

/* How many events there are, or 0 for null. */
size_t bareperf_counters_length(const bareperf_counters *counters);

/* Writes an event's name. It ends in `:u` if only user space is counted, for lack of permission. */
int bareperf_counters_name(const bareperf_counters *counters, size_t index, char *name, size_t capacity);

/* 1 if reads take no system call now, or else 0. The message tells how they read, and why. */
int bareperf_counters_in_user_space(const bareperf_counters *counters, char *message, size_t capacity);

/* Call this first inside a program that may close or reuse descriptors that it did not open. Counters then
 * get numbers from `lowest` up, and check them before each system call. The probes do so by themselves. */
void bareperf_protect_descriptors(unsigned lowest);

/* ---- Probes
 *
 * A probe totals the calls of a piece of code, over all threads. The first one that runs sets all of them up
 * from BAREPERF_EVENTS and BAREPERF_REPORT, with histograms, self cost and each site's four slowest calls.
 * With BAREPERF_DISABLED defined they compile to nothing, and need no library. */

/* Measures from here to the end of the block. The name is a string literal. A `goto` or `switch` that
 * would jump past it into the block does not compile. Recursion counts every call, and measures the outermost. */
#define BAREPERF_SCOPE(name) BAREPERF_SCOPE_(name, __COUNTER__)

/* The same, with a row for each `key` below the constant `keys`, and one for all others. */
#define BAREPERF_SCOPE_KEY(name, keys, key) BAREPERF_SCOPE_KEY_(name, keys, key, __COUNTER__)

/* The same on a site of your own. A `tag` other than 0, such as a request's id, is shown with the slowest
 * calls and in the trace. */
#define BAREPERF_SCOPE_AT(site, key, tag) BAREPERF_SCOPE_AT_(site, key, tag, __COUNTER__)

/* The initialiser of a static site:
 *
 *     static const char *const CLASSES[] = {"small", "large"};
 *     static bareperf_site site = BAREPERF_SITE("allocate", 2, CLASSES, 100);
 *
 * `keys` may be 0, and `key_names` null. Every call is counted, and one in `one_in` is measured. */
#define BAREPERF_SITE(name, keys, key_names, one_in) BAREPERF_SITE_(name, "", keys, key_names, one_in)

/* Every key of this size or more goes to one shared row, [other]. */
#define BAREPERF_MAX_KEYS 4096

/* Where a probe stands. Its texts are copied at its first use, and no field may change after that. */
typedef struct bareperf_site {
    void *rows_;
    void *only_row_;
    uint32_t size;
    uint32_t line;
    const char *name;
    const char *function;
    const char *file;
    const char *const *key_names;
    uint32_t keys;
    uint32_t one_in;
} bareperf_site;

typedef struct bareperf_closing_ {
    const void *argument_;
    const void *function_;
} bareperf_closing_;

/* A call that has begun. Do not copy it. */
typedef struct bareperf_scope {
    bareperf_closing_ closing_;
    uint64_t key_;
} bareperf_scope;

/* One of the things that a scheduler switches between. It must stay in one place from its begin to its end. */
typedef struct bareperf_fiber {
    size_t address_;
    uint64_t state_[15];
} bareperf_fiber;

/* The flags among the options. */
#define BAREPERF_HISTOGRAMS 1
#define BAREPERF_SELF_COST 2
#define BAREPERF_FIBERS 4

/* Initialise these to BAREPERF_OPTIONS. That measures only time, with no histograms or slowest calls. */
typedef struct bareperf_options {
    size_t size;
    const char *events;   /* By perf's names. BAREPERF_EVENTS takes their place if it is set. */
    uint32_t flags;
    uint32_t slowest;     /* How many of each site's slowest calls to keep, up to 1,024. */
    uint32_t timeline;    /* How many of each thread's latest calls to keep, for a trace. */
    uint32_t descriptors; /* How many all threads may hold. With 0, a quarter of the process's limit. */
} bareperf_options;

#define BAREPERF_OPTIONS {sizeof(bareperf_options), BAREPERF_NULL_, 0, 0, 0, 0}

/* The formats of a report. Add BAREPERF_RESET to one to start the totals from zero again, even if writing
 * them then fails. */
#define BAREPERF_TABLE 0
#define BAREPERF_JSON 1
#define BAREPERF_CSV 2
#define BAREPERF_PROMETHEUS 3
#define BAREPERF_TRACE 4
#define BAREPERF_RESET 256

/* Gets a whole report, which ends in a NUL and lasts until it returns. It must not throw or longjmp. */
typedef void bareperf_callback(void *context, const char *text, size_t length);

#ifndef BAREPERF_DISABLED

/* Chooses the options, before any probe runs. The report still goes to BAREPERF_REPORT. */
int bareperf_probes_set_up(const bareperf_options *options, char *message, size_t capacity);

/* Stops the probes for good, and writes the file of BAREPERF_REPORT now and not at exit. */
void bareperf_probes_shut_down(void);

/* Fills in a site whose name is known only at run time. The same name always has the same row. A name has 1
 * to 256 bytes of UTF-8, and there may be 65,536. */
int bareperf_site_register(bareperf_site *site, const char *name);

/* For a call whose begin and end are in different blocks. Each is measured by itself, so those of one site may
 * overlap, and end in any order. Nothing is measured if a pointer is null, and a second end does nothing. A
 * call that ends on another thread counts as unattached, unless its fiber moved there. */
void bareperf_scope_begin(bareperf_scope *scope, bareperf_site *site, size_t key, uint64_t tag);
void bareperf_scope_end(bareperf_scope *scope);

/* Makes a fiber, whose turns go to the site as one call when it ends. It needs the option BAREPERF_FIBERS. */
int bareperf_fiber_begin(bareperf_fiber *fiber, bareperf_site *site, size_t key, uint64_t tag);

/* Call this just before each switch of stacks. It ends the turn of whatever the thread was running, and begins one of
 * `to`, or with null of the thread itself. Open scopes count only their own fiber's turns. */
int bareperf_fiber_switch(const bareperf_fiber *to);

int bareperf_fiber_end(bareperf_fiber *fiber);

/* Writes the totals so far to a descriptor, or passes them to a function. Other threads may go on. */
int bareperf_report_write(int fd, int format);
int bareperf_report_pass(bareperf_callback *callback, void *context, int format);

/* ---- The rest is not for direct use. */

bareperf_closing_ bareperf_block_(uint64_t *key_place, bareperf_site *site);
bareperf_closing_ bareperf_block_with_(uint64_t *key_place, bareperf_site *site, size_t key, uint64_t tag);
void bareperf_block_end_(bareperf_closing_ closing, uint64_t key);

static inline void bareperf_guard_end_(bareperf_scope *scope) {
    bareperf_block_end_(scope->closing_, scope->key_);
}

/* In C, gcc allows a jump past a variable with a cleanup, which then runs on garbage. It allows none past this type. */
#if defined __cplusplus || defined __clang__
#define BAREPERF_NO_JUMP_(n)
#else
#define BAREPERF_NO_JUMP_(n)                                                         \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wvla\"")       \
    typedef char(*bareperf_no_jump_past_##n)[((void)0, 1)] __attribute__((unused)); \
    _Pragma("GCC diagnostic pop")
#endif

#define BAREPERF_GUARD_(n) \
    BAREPERF_NO_JUMP_(n) bareperf_scope bareperf_scope_##n __attribute__((cleanup(bareperf_guard_end_)))

#define BAREPERF_SCOPE_(name, n) BAREPERF_PLAIN_(name, n)
#define BAREPERF_PLAIN_(name, n)                                                                   \
    static bareperf_site bareperf_site_##n = BAREPERF_SITE_(name, __func__, 0, BAREPERF_NULL_, 1); \
    BAREPERF_GUARD_(n);                                                                            \
    bareperf_scope_##n.closing_ = bareperf_block_(&bareperf_scope_##n.key_, &bareperf_site_##n)

#define BAREPERF_SCOPE_KEY_(name, keys, key, n) BAREPERF_KEYED_(name, keys, key, n)
#define BAREPERF_KEYED_(name, keys, key, n)                                                           \
    static bareperf_site bareperf_site_##n = BAREPERF_SITE_(name, __func__, keys, BAREPERF_NULL_, 1); \
    BAREPERF_ON_(&bareperf_site_##n, key, 0, n)

/* The arguments come first, since in C++ one that throws must not end a scope that has not begun. */
#define BAREPERF_SCOPE_AT_(site, key, tag, n) BAREPERF_ON_(site, key, tag, n)
#define BAREPERF_ON_(site, key, tag, n)                              \
    bareperf_site *const bareperf_at_##n = (site);                   \
    const size_t bareperf_key_##n = BAREPERF_CAST_(size_t, key);     \
    const uint64_t bareperf_tag_##n = BAREPERF_CAST_(uint64_t, tag); \
    BAREPERF_GUARD_(n);                                              \
    bareperf_scope_##n.closing_ =                                    \
        bareperf_block_with_(&bareperf_scope_##n.key_, bareperf_at_##n, bareperf_key_##n, bareperf_tag_##n)

#define BAREPERF_SITE_(name, function, keys, key_names, one_in) \
    {BAREPERF_NULL_, BAREPERF_NULL_, sizeof(bareperf_site), __LINE__, "" name, function, __FILE__, key_names, keys, one_in}

#else

/* The arguments are checked and count as used, but are not evaluated. Each function gives BAREPERF_OK. */
#define BAREPERF_SCOPE_(name, n) ((void)sizeof("" name))
#define BAREPERF_SCOPE_KEY_(name, keys, key, n) ((void)sizeof("" name), (void)sizeof(keys), (void)sizeof(key))
#define BAREPERF_SCOPE_AT_(site, key, tag, n) ((void)(0 && (site)->size && sizeof(key) && sizeof(tag)))
#define BAREPERF_SITE_(name, function, keys, key_names, one_in) \
    {BAREPERF_NULL_, BAREPERF_NULL_, sizeof("" name), 0, BAREPERF_NULL_, BAREPERF_NULL_, BAREPERF_NULL_, key_names, keys, one_in}

static inline int bareperf_probes_set_up(const bareperf_options *options, char *message, size_t capacity) {
    (void)options;
    if (message && capacity) *message = 0;
    return BAREPERF_OK;
}
static inline void bareperf_probes_shut_down(void) {}
static inline int bareperf_site_register(bareperf_site *site, const char *name) {
    return (void)site, (void)name, BAREPERF_OK;
}
static inline void bareperf_scope_begin(bareperf_scope *scope, bareperf_site *site, size_t key, uint64_t tag) {
    (void)scope, (void)site, (void)key, (void)tag;
}
static inline void bareperf_scope_end(bareperf_scope *scope) {
    (void)scope;
}
static inline int bareperf_fiber_begin(bareperf_fiber *fiber, bareperf_site *site, size_t key, uint64_t tag) {
    return (void)fiber, (void)site, (void)key, (void)tag, BAREPERF_OK;
}
static inline int bareperf_fiber_switch(const bareperf_fiber *to) {
    return (void)to, BAREPERF_OK;
}
static inline int bareperf_fiber_end(bareperf_fiber *fiber) {
    return (void)fiber, BAREPERF_OK;
}
static inline int bareperf_report_write(int fd, int format) {
    return (void)fd, (void)format, BAREPERF_OK;
}
static inline int bareperf_report_pass(bareperf_callback *callback, void *context, int format) {
    return (void)callback, (void)context, (void)format, BAREPERF_OK;
}

#endif

#ifdef __cplusplus
#define BAREPERF_NULL_ nullptr
#define BAREPERF_CAST_(type, value) static_cast<type>(value)
}
#else
#define BAREPERF_NULL_ NULL
#define BAREPERF_CAST_(type, value) ((type)(value))
#endif

#endif
