/* Turns one record into one row of a batch. */
#pragma once

#include <stdatomic.h>

#include "pipeline/batch.h"
#include "pipeline/payloads/payload.h"
#include "pipeline/seek_points.h"

/* What a thread keeps for one field. */
typedef struct {
    rf_located located;
    rf_decoder *decoder; /* NULL unless the field decodes. */
    const rf_view *view; /* A further view's ops, as its image drew them. */
    rf_size size;        /* Of the image or view that was drawn. */
    size_t string_count; /* Of a field of frames. */
    bool is_followed;
    bool has_geometry; /* It is followed, and has an image in the sample at hand. */
    rf_geometry geometry;
} rf_field_state;

/* What a thread keeps from sample to sample. It points into itself, so must not be moved. */
typedef struct {
    const rf_recipe *recipe;
    rf_field_state *states;           /* One for each field. */
    rf_arena scratch;                 /* Reset for each sample. */
    rf_arena frame_scratch;           /* Reset for each frame. */
    rf_seek_point_store *seek_points; /* NULL unless the caller sets it. */
    const atomic_bool *stopping;      /* Likewise. Once true, a row of many frames is given up. */

    /* The sample at hand. */
    rf_payload payload;
    int64_t position;
    uint64_t key;
    bool is_padding; /* The row only repeats a record to keep the ranks in step. Set by the caller.
                      */
} rf_row_builder;

/* The builder is to be freed even on failure. */
rf_status rf_row_builder_start(rf_row_builder *builder, const rf_recipe *recipe, rf_budget *budget,
                               rf_error *error);
void rf_row_builder_free(rf_row_builder *builder);

/* Gives its scratch back to the budget. The builder stays usable. */
void rf_row_builder_release_memory(rf_row_builder *builder);

/* `key` fixes every random draw. After a failure the row holds nothing of use. */
rf_status rf_row_builder_fill(rf_row_builder *builder, rf_bytes payload, int64_t position,
                              uint64_t key, rf_row *row, rf_error *error);
