/* WebDataset's tar shards. A record is a sample: the run of members that share a key. Its payload
 * runs from the first of their headers to the end of the last one's data. Its frame also takes in
 * what lies between that and the next sample: folders, links, hidden files, an archive's end. */
#pragma once

#include "records/containers/container.h"
#include "records/containers/tar_entry.h"

typedef enum {
    RF_AT_NEXT_SAMPLE,
    RF_AT_ZEROS,
    RF_AT_BAD_HEADER,
    RF_AT_CUT,     /* The data ends before the next entry's headers do, or just where they start. */
    RF_AT_OVERRUN, /* The data ends inside the last entry. */
    RF_AT_LIMIT,   /* The last entry ends past the walk's limit. */
} rf_tar_stop;

/* The members of one sample, as far as sound headers lead. */
typedef struct {
    uint64_t start, end; /* Of the members. Both are where the walk began if there are none. */
    size_t count;
    uint64_t extensions; /* Each member's rf_tar_extension_bit. */

    uint64_t last_data, last_size; /* Of the last entry, member or not. Zeros if there is none. */
    uint64_t next;                 /* Where that entry claims to end. */
    rf_tar_stop stop;
    uint64_t bad_block; /* For RF_AT_BAD_HEADER. Otherwise `next`. */
    const char *fault;  /* For RF_AT_BAD_HEADER. */
    rf_tar_key key;
} rf_tar_sample;

/* The entry's names are valid until the stream's next call. */
rf_tar_verdict rf_tar_entry_at(rf_stream *stream, uint64_t offset, rf_tar_entry *entry);

/* Walks the entries from `from` on. Nothing is forgotten, so `limit` bounds what a compressed
 * stream must hold. */
void rf_tar_walk(rf_stream *stream, uint64_t from, uint64_t limit, rf_tar_sample *sample);

/* One of 64 bits. Two extensions may share one. */
uint64_t rf_tar_extension_bit(rf_bytes extension);

/* The rest is in tar_damage.c. */

/* If a sample that stopped RF_AT_ZEROS is followed by the end of an archive: where the next archive
 * starts, or the data ends. RF_NOWHERE if the zeros are damage. */
uint64_t rf_tar_end_of_archive(rf_stream *stream, const rf_tar_sample *sample);

/* Whether the damage that a sample stopped at has left it all its members and bytes. */
bool rf_tar_is_spared(rf_stream *stream, const rf_tar_sample *sample);

uint64_t rf_tar_recover(rf_stream *stream, uint64_t start, uint64_t limit);
