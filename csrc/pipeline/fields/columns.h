/* What the kinds of column share. Messages leave it to the payload to name the feature. */
#pragma once

#include "pipeline/fields/field.h"

size_t rf_lay_out_column(const rf_field *column, rf_output *outputs);

/* For a record that lacks the feature. */
rf_status rf_store_default(const rf_field *column, void *into, rf_error *error);

/* Fails if the column's first side is fixed, and is not this number of a feature list's steps. */
rf_status rf_require_step_count(const rf_field *column, size_t steps, rf_error *error);
