/* Stores a record's features and labels in their row. */
#pragma once

#include "pipeline/batch.h"
#include "records/example.h"

/* `values` must have a kind. A message leaves it to the caller to name the feature. */
rf_status rf_store_column(const rf_column *column, rf_example *example, const rf_values *values,
                          rf_row *row, void *into, rf_arena *scratch, rf_error *error);

/* `numbers` are `count` of float32, or of int64 if `kind` says so. They may be unaligned, and only
 * as many as the labels are wide need be there. */
rf_status rf_store_labels(const rf_labels *labels, rf_kind kind, const uint8_t *numbers,
                          size_t count, void *into, rf_error *error);
