/* A file that any number of threads read by offset, and that may be closed under them. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "core/bytes.h"
#include "core/status.h"

/* Reads exactly `size` bytes of a file that is not on a file system. */
typedef rf_status (*rf_fetch)(void *context, uint64_t offset, uint8_t *into, size_t size,
                              rf_error *error);

typedef struct {
    const char *path; /* Borrowed. NULL until opened. */
    uint64_t size;
    ino_t inode;
    int64_t modified; /* In nanoseconds. */
    /* -1 once the process has too many files open for us to keep another. Each read then opens
     * the path anew. */
    int descriptor;
    atomic_uint users; /* Reads under way, and a flag for closed. */
    rf_fetch fetch;    /* If set, it does the reading. */
    void *context;
} rf_file;

rf_status rf_file_open(rf_file *file, const char *path, rf_error *error);

/* `fetch` is called on whichever thread reads. `modified` is any number that changes with the
 * content. */
void rf_file_open_remote(rf_file *file, uint64_t size, int64_t modified, rf_fetch fetch,
                         void *context);

/* Reads exactly `size` bytes. The range must lie within `file->size`. */
rf_status rf_file_read(rf_file *file, uint64_t offset, void *into, size_t size, rf_error *error);

/* RF_OS_ERROR if the file is no longer as it was when opened. Otherwise `error` is left alone. */
rf_status rf_file_check_unchanged(rf_file *file, rf_error *error);

/* Later reads give RF_CLOSED. The descriptor goes when the last read under way has ended. */
void rf_file_close(rf_file *file);
