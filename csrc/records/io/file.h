/* A file that any number of threads read by offset, and that may be closed or changed under them.
 *
 * A file's stamp (its inode, size and times) says when to look for a change, and a digest of its
 * content says whether there was one: FUSE renumbers files, and clusters `touch` them. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "core/bytes.h"
#include "core/status.h"

/* Reads exactly `size` bytes of a file that is not on a file system. */
typedef rf_status (*rf_fetch)(void *context, uint64_t offset, uint8_t *into, size_t size,
                              rf_error *error);

typedef struct rf_file {
    const char *path; /* Borrowed. NULL until opened. */
    uint64_t size;
    int64_t modified;       /* When it was opened, in nanoseconds. */
    _Atomic uint64_t stamp; /* The latest stamp at which the digest still matched. */
    _Atomic uint64_t new_stamp, new_stamp_seen_at; /* A stamp that is not yet trusted. */
    uint32_t samples; /* How many pieces of a large file the digest covers. */
    uint32_t digest;
    /* Or NULL. Set to this file when it is read on after a write that its samples do not show. */
    struct rf_file *_Atomic *touched;
    /* -1 once the process has too many files open for us to keep another. Each read then opens
     * the path anew. */
    int descriptor;
    atomic_uint users; /* Reads under way, and a flag for closed. */
    rf_fetch fetch;    /* Reads a remote file. NULL for a local one. */
    void *context;
} rf_file;

rf_status rf_file_open(rf_file *file, const char *path, rf_error *error);

/* Until rf_file_let_go, this thread's reads of a file that keeps no descriptor share one. On
 * network storage each opening is a request, and may drop what was cached. A thread holds one file
 * at most. */
void rf_file_hold(rf_file *file);
void rf_file_let_go(void);

/* As rf_file_open and then rf_file_hold, with one opening. */
rf_status rf_file_open_and_hold(rf_file *file, const char *path, rf_error *error);

/* `fetch` is called on whichever thread reads. `modified` is any number that changes with the
 * content. */
void rf_file_open_remote(rf_file *file, uint64_t size, int64_t modified, rf_fetch fetch,
                         void *context);

/* Takes the digest that later reads are held to. The more `files` a dataset has, the less of each
 * is read. A local file must be held, and a remote one is left to its `fetch`. */
rf_status rf_file_take_digest(rf_file *file, size_t files, rf_error *error);

/* Reads exactly `size` bytes, and fails with ESTALE if the content has changed. The range must lie
 * within `file->size`. */
rf_status rf_file_read(rf_file *file, uint64_t offset, void *into, size_t size, rf_error *error);

/* The two halves of rf_file_read, so that one check can follow several reads. A write changes the
 * stamp before the bytes, so a check that passes vouches for every read before it. */
rf_status rf_file_read_unchecked(rf_file *file, uint64_t offset, void *into, size_t size,
                                 rf_error *error);
rf_status rf_file_check_unchanged(rf_file *file, rf_error *error);

/* Has the system start to fetch a range of a local file into its cache, and does not wait. */
void rf_file_prefetch(rf_file *file, uint64_t offset, uint64_t size);

/* Later reads give RF_CLOSED. The descriptor goes when the last read under way has ended. */
void rf_file_close(rf_file *file);
