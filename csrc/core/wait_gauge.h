/* Tells how long a thread waited for storage during one read.
 *
 * The clock costs no system call, but cannot tell waiting from being preempted. So after a slow
 * read, and only then, the gauge asks the kernel for a while whether the thread went to sleep. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Initialise with zeros. It belongs to one thread. */
typedef struct {
    unsigned watched; /* For how many more reads the kernel is asked. */
    long sleeps;
    int64_t began;
    bool slow;      /* The last read, for whatever reason. */
    int64_t waited; /* The nanoseconds of the last read if it slept, and otherwise 0. */
} rf_wait_gauge;

/* Has the kernel asked about the next reads, as after a slow one. */
void rf_wait_gauge_watch(rf_wait_gauge *gauge);

void rf_wait_gauge_start(rf_wait_gauge *gauge);
void rf_wait_gauge_stop(rf_wait_gauge *gauge, size_t bytes_read);
