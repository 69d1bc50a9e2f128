/* Records held in memory, so that a source that can only be read in order can be shuffled. */
#pragma once

#include <pthread.h>

#include "records/containers/cursor.h"
#include "records/containers/reader.h"

typedef struct {
    rf_record record;
    rf_status status; /* If it is not RF_OK, the payload is the error's message. */
} rf_cell;

/* Bytes that payloads have yet to take. */
typedef struct {
    uint8_t *start;
    size_t size;
} rf_window_space;

/* Filled, and then read by any number of threads. */
typedef struct {
    rf_arena memory;   /* One piece of `size` bytes, for the cells and the payloads. */
    rf_arena overflow; /* For the payloads that do not fit there. */
    size_t size;
    rf_cell *cells;
    size_t count, capacity;
    rf_window_space space;
    pthread_mutex_t lock; /* Guards `overflow`, `count` and `space` while threads gather. */
} rf_record_window;

void rf_record_window_init(rf_record_window *window, rf_budget *budget);

/* Empties the window. `payload_bytes` is a hint, here and below: the window grows if need be. */
rf_status rf_record_window_start(rf_record_window *window, size_t capacity, size_t payload_bytes,
                                 rf_error *error);

/* Adds the records at these positions, as far as there are cells. Those that are bad, or too large
 * for the budget, are added as such. Calls may come in any order and from several threads, but
 * must fill each of the first `count` cells once. */
rf_status rf_record_window_gather(rf_record_window *window, size_t first_cell, rf_reader *reader,
                                  const int64_t *positions, size_t count, size_t payload_bytes,
                                  rf_error *error);

/* Adds the cursor's next records until the window is full, or the shard ends with RF_END. */
rf_status rf_record_window_stream(rf_record_window *window, rf_cursor *cursor, rf_error *error);

rf_status rf_record_window_fetch(const rf_record_window *window, size_t cell, rf_record *record,
                                 rf_error *error);

void rf_record_window_release(rf_record_window *window);
