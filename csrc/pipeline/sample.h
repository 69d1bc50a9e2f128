/* Turns one record into one row of a batch. */
#pragma once

#include "pipeline/batch.h"
#include "pipeline/checkpoints.h"
#include "records/example.h"

/* What a thread keeps from sample to sample. */
typedef struct {
    const rf_recipe *recipe;
    rf_decoder *decoder;
    rf_entry *entries; /* One for each of the recipe's keys. */
    rf_arena scratch;
    rf_checkpoint_store *checkpoints; /* NULL unless the caller sets it. */
} rf_sampler;

/* It is to be freed even on failure. */
rf_status rf_sampler_start(rf_sampler *sampler, const rf_recipe *recipe, rf_budget *budget,
                           rf_error *error);
void rf_sampler_free(rf_sampler *sampler);

/* `key` fixes every random draw. After a failure the row holds nothing of use. */
rf_status rf_sampler_fill(rf_sampler *sampler, rf_bytes payload, int64_t position, uint64_t key,
                          rf_row *row, rf_error *error);
