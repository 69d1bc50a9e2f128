/* Inflates a gzip or zlib file from its start, through all its members. */
#pragma once

#include "core/arena.h"
#include "records/io/file.h"

typedef enum { RF_PLAIN, RF_GZIP, RF_ZLIB } rf_compression;

/* No deflate stream grows by more than this factor. */
enum { RF_MAX_INFLATION = 1032 };

typedef struct rf_inflater rf_inflater;

/* What a file that starts with `head` looks like. A plain file may look compressed by chance. */
rf_compression rf_compression_of(rf_bytes head);

/* All its memory, zlib's included, is in `arena`, and there is nothing else to free. */
rf_status rf_inflater_new(rf_file *file, rf_arena *arena, rf_inflater **inflater, rf_error *error);

/* Adds the bytes written to `*size`, on failure too. RF_END, possibly with some bytes, is the end
 * of what can be had. */
rf_status rf_inflater_read(rf_inflater *inflater, uint8_t *into, size_t room, size_t *size,
                           rf_error *error);

/* How far the file has been read. */
uint64_t rf_inflater_offset(const rf_inflater *inflater);

/* After RF_END: why the stream ended badly, or NULL. */
const char *rf_inflater_fault(const rf_inflater *inflater);
