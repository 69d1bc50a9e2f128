/* An episode is one Example that holds many steps. Its map says where in the payload each step's
 * values lie, so that a step can be read without the rest.
 *
 * Maps are kept in index_dir. A change to their layout needs a new version in index_cache.py. */
#pragma once

#include "core/arena.h"
#include "records/payloads/example.h"

/* One feature that the rows take from their episodes. */
typedef struct {
    rf_bytes key;
    rf_kind kind;
    bool raw;      /* Its items are the bytes of its strings. */
    bool per_step; /* Otherwise it is only if it is a feature list. */
    bool optional; /* It has a default. */
    size_t count;  /* The items in one step. 0 if that varies, as only a feature list can show. */
    size_t first_strings; /* Unless 0, only this many strings of a per-episode feature are used. */

    /* The steps that a row takes, counted from its own. There is at least one. */
    const int64_t *offsets;
    size_t offset_count;
} rf_track;

typedef struct {
    const rf_track *items;
    size_t count;
    uint32_t max_nesting;
} rf_tracks;

/* What the span of one step holds. In all but the last form, adjacent steps can share a read. */
typedef enum {
    RF_SPAN_MISSING,
    RF_SPAN_PACKED,  /* Part of the only run: packed numbers, or bytes of one string. */
    RF_SPAN_FIELDS,  /* Whole fields of the only list. */
    RF_SPAN_FEATURE, /* One field of a feature list. */
    RF_SPAN_ENTRY,   /* The fields of a map entry, for a per-episode feature. */
    RF_SPAN_PIECES,  /* The numbers of some pieces. Each is part of a run, and may lie anywhere. */
} rf_span_form;

/* Where one track's steps lie. Step i spans from bound i to bound i + 1. */
typedef struct {
    uint16_t form;
    uint16_t per_episode; /* Every step has the span of step 0. */
    uint32_t start, size; /* With no table, bound i is `start` + i * `size`. */
    /* Or 0. The word of the map at which the bounds are listed. Any pieces follow them, each as
     * its start and its end. */
    uint32_t table;
} rf_spans;

#define RF_SCATTERED UINT32_MAX

/* A run of 32-bit words, with the tables last. */
typedef struct {
    uint32_t status;        /* If it is not RF_OK, the error's message stands in for `tracks`. */
    uint32_t payload_start; /* Within its record, or RF_SCATTERED if it is stored in parts. */
    uint32_t payload_size;
    rf_spans tracks[];
} rf_episode_map;

typedef struct {
    rf_episode_map *map;
    size_t words;
    size_t steps; /* A bad episode counts as one, so that an epoch reports it once. */
} rf_mapped_episode;

/* Makes the map in `memory`, and leaves `payload_start` to the caller. */
rf_status rf_map_episode(rf_bytes payload, const rf_tracks *tracks, rf_arena *scratch,
                         rf_arena *memory, rf_mapped_episode *mapped, rf_error *error);

/* Makes the map of an episode that `error` says is bad. */
rf_status rf_map_bad_episode(rf_arena *memory, rf_mapped_episode *mapped, rf_error *error);

static inline uint32_t rf_spans_bound(const rf_episode_map *map, const rf_spans *spans, size_t i) {
    return spans->table ? ((const uint32_t *)map)[spans->table + i]
                        : spans->start + (uint32_t)i * spans->size;
}
