/* Keeps storage busy ahead of a walk through a plain local file.
 *
 * Each header says where the next one is, so on network storage a walk would wait once for each
 * record. Once reads are seen to wait, the system is asked for all the bytes ahead, in many
 * requests at once. They go to the page cache, so this needs no thread and no buffer. A file that
 * is in the cache never waits, and of its large records only the headers are touched. */
#pragma once

#include "core/wait_gauge.h"
#include "records/io/file.h"

/* Initialise with zeros, for each file. */
typedef struct {
    rf_wait_gauge gauge;
    uint64_t read_end;    /* Of the last read. */
    uint64_t usual_gap;   /* A moving average of the bytes that are passed over between reads. */
    uint64_t gap_of_wait; /* A gap that takes as long to fetch as one request waits. */
    uint64_t distance;    /* How far ahead to ask. It doubles with each wait. */
    uint64_t asked_end;
} rf_prefetch;

/* As rf_file_read_unchecked. */
rf_status rf_prefetch_read(rf_prefetch *prefetch, rf_file *file, uint64_t offset, void *into,
                           size_t size, rf_error *error);

/* How much a read at `offset` should take at least, which is 0 unless reads have been waiting.
 * Large reads are all that helps on a mount that bypasses the page cache. */
size_t rf_prefetch_least_read(const rf_prefetch *prefetch, uint64_t offset);
