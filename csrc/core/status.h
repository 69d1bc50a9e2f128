/* How C reports failure: a returned status, and detail in an error that the caller owns. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    RF_OK,
    RF_END,     /* Nothing more to read: not a failure. */
    RF_NOT_YET, /* The call would have had to wait longer than it may. Nothing has changed. */

    /* One sample is bad. A policy may pass over these. */
    RF_CORRUPT_RECORD,
    RF_BAD_IMAGE,
    RF_BAD_SCHEMA,
    RF_OVER_CAP, /* max_pixels, max_record_bytes and their like. */

    /* Going on would hide a problem that is not the sample's. */
    RF_BAD_FORMAT,
    RF_OS_ERROR,
    RF_OVER_BUDGET, /* The memory limit. */
    RF_NO_MEMORY,   /* The system refused. */
    RF_CLOSED,
} rf_status;

/* Where a record lies. A field is -1 when it is not known. */
typedef struct {
    int64_t file; /* The file's number in the source. */
    int64_t record;
    int64_t offset;
} rf_place;

enum { RF_MESSAGE_SIZE = 1024 };

typedef struct {
    rf_status status;
    int os_errno;
    rf_place place;
    char message[RF_MESSAGE_SIZE]; /* What was found and what to do. Python adds the place. */
} rf_error;

/* Fills `error`, with no place, and returns `status`. */
__attribute__((cold, format(printf, 3, 4))) rf_status rf_fail(rf_error *error, rf_status status,
                                                              const char *format, ...);
__attribute__((cold)) rf_status rf_fail_errno(rf_error *error, int os_errno);
__attribute__((cold)) rf_status rf_fail_no_memory(rf_error *error);

/* Adds to the message, as far as there is room. */
__attribute__((cold, format(printf, 2, 3))) void rf_error_append(rf_error *error,
                                                                 const char *format, ...);

static inline bool rf_is_bad_sample(rf_status status) {
    return status >= RF_CORRUPT_RECORD && status <= RF_OVER_CAP;
}

#define RF_TRY(call)                                                                               \
    do {                                                                                           \
        rf_status rf_tried = (call);                                                               \
        if (rf_tried != RF_OK)                                                                     \
            return rf_tried;                                                                       \
    } while (0)
