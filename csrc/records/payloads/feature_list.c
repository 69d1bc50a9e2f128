#include "records/payloads/feature_list.h"

rf_status rf_feature_list_values(rf_example *example, const rf_entry *entry, rf_values *values,
                                 rf_error *error) {
    rf_steps steps = rf_entry_steps(entry);
    rf_kind kind = RF_NO_KIND;
    size_t number = 0;
    for (rf_values step; rf_steps_next(example, &steps, &step); number++) {
        if (kind == RF_NO_KIND)
            kind = step.kind;
        if (step.kind != kind && step.kind != RF_NO_KIND)
            return rf_fail(error, RF_BAD_SCHEMA,
                           "is stored as %s in step %zu, and as %s before that; "
                           "sequence_examples() reads steps that differ",
                           rf_kind_name(step.kind), number, rf_kind_name(kind));
    }
    *values = (rf_values){.kind = kind == RF_NO_KIND ? RF_BYTES_LIST : kind,
                          .form = RF_STEPS,
                          .steps = rf_entry_steps(entry)};
    return RF_OK;
}

rf_status rf_require_step_size(rf_example *example, const rf_values *values, size_t size,
                               rf_step_unit unit, size_t *step_count, rf_error *error) {
    rf_steps steps = values->steps;
    size_t number = 0;
    for (rf_values step; rf_steps_next(example, &steps, &step); number++) {
        rf_tally tally = rf_values_tally(example, &step);
        size_t found = unit == RF_IN_BYTES ? tally.string_bytes : tally.count;
        if (found != size)
            return rf_fail(error, RF_BAD_SCHEMA,
                           "has %zu %s in step %zu, and the schema needs %zu in each (a shape's "
                           "first side counts the steps; sequence_examples() reads steps that "
                           "differ)",
                           found, unit == RF_IN_BYTES ? "bytes" : "values", number, size);
    }
    *step_count = number;
    return RF_OK;
}
