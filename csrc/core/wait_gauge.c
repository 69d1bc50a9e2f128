#include "core/wait_gauge.h"

#include <sys/resource.h>
#include <time.h>

#ifndef RUSAGE_THREAD
#define RUSAGE_THREAD RUSAGE_SELF
#endif

/* The page cache answers within microseconds, and at several gigabytes a second. */
enum { SLOW_NANOSECONDS = 100000, BYTES_IN_A_NANOSECOND = 2, READS_WATCHED = 32 };

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static long sleeps_so_far(void) {
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : 0;
}

void rf_wait_gauge_watch(rf_wait_gauge *gauge) {
    gauge->watched = READS_WATCHED;
}

void rf_wait_gauge_start(rf_wait_gauge *gauge) {
    if (gauge->watched)
        gauge->sleeps = sleeps_so_far();
    gauge->began = now();
}

void rf_wait_gauge_stop(rf_wait_gauge *gauge, size_t bytes_read) {
    int64_t elapsed = now() - gauge->began;
    gauge->slow = elapsed > SLOW_NANOSECONDS + (int64_t)(bytes_read / BYTES_IN_A_NANOSECOND);
    gauge->waited = 0;
    if (!gauge->slow) {
        gauge->watched -= gauge->watched > 0;
    } else if (gauge->watched && sleeps_so_far() == gauge->sleeps) {
        gauge->watched = 0;
    } else {
        gauge->waited = gauge->watched ? elapsed : 0;
        rf_wait_gauge_watch(gauge);
    }
}
