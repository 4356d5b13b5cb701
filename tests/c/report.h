/* Reading figures out of a report. */

#ifndef REPORT_H
#define REPORT_H

#include "check.h"

static char report[1 << 17];

static inline void keep_report(void *context, const char *text, size_t length) {
    CHECK(context == report && length < sizeof report && strlen(text) == length);
    memcpy(report, text, length + 1);
}

static inline void take_report(int format) {
    CHECK(bareperf_report_pass(keep_report, report, format) == BAREPERF_OK);
}

/* The first number of that name in the JSON after `start`, or -1 if there is no such start. */
static inline long long figure_after(const char *start, const char *name) {
    char key[64];
    const char *found = strstr(report, start);
    if (found == NULL) return -1;
    snprintf(key, sizeof key, "\"%s\": ", name);
    found = strstr(found, key);
    CHECK(found != NULL);
    return atoll(found + strlen(key));
}

#define FIGURE(row, name) figure_after("\"name\": \"" row "\"", name)

#endif
