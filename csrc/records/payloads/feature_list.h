/* A SequenceExample's feature list, taken as one feature whose values are those of all its steps.
 * Messages leave it to the caller to name the list. */
#pragma once

#include "records/payloads/example.h"

/* Fails if the steps differ in kind. A step of no kind is empty, and a list that has no other is
 * given as one of no strings, since it is not missing. */
rf_status rf_feature_list_values(rf_example *example, const rf_entry *entry, rf_values *values,
                                 rf_error *error);

typedef enum { RF_IN_VALUES, RF_IN_BYTES } rf_step_unit;

/* Fails unless every step has this size, since joining the steps would hide where each ends.
 * `values` are in RF_STEPS, and have not been walked. */
rf_status rf_require_step_size(rf_example *example, const rf_values *values, size_t size,
                               rf_step_unit unit, size_t *step_count, rf_error *error);
