/* A column: one feature of an Example, or one feature list of a SequenceExample. */
#include "pipeline/fields/columns.h"

#include <inttypes.h>

#include "records/payloads/feature_list.h"
#include "records/payloads/varints.h"

static const rf_kind KIND_NEEDED[] = {
    [RF_INTEGERS] = RF_INT64_LIST,
    [RF_FLOATS] = RF_FLOAT_LIST,
    [RF_RAW] = RF_BYTES_LIST,
    [RF_STRINGS] = RF_BYTES_LIST,
};

static rf_status fail_count(const rf_field *column, size_t found, rf_error *error) {
    bool raw = column->type == RF_RAW;
    return rf_fail(error, RF_BAD_SCHEMA, "has %zu %s, and its shape needs %s%zu%s", found,
                   raw ? "bytes" : "values", column->any_count ? "a multiple of " : "",
                   column->count * (raw ? column->item_size : 1),
                   column->any_count ? "" : " (shape=(None,) takes any number)");
}

static rf_status narrow_integers(const rf_field *column, const int64_t *wide, size_t count,
                                 uint8_t *into, rf_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (wide[i] < column->least || wide[i] > column->most)
            return rf_fail(error, RF_BAD_SCHEMA,
                           "holds %" PRId64 ", which its dtype cannot; ask for a wider one",
                           wide[i]);
        if (column->item_size == 4)
            ((int32_t *)into)[i] = (int32_t)wide[i];
        else if (column->item_size == 2)
            ((int16_t *)into)[i] = (int16_t)wide[i];
        else
            into[i] = (uint8_t)wide[i];
    }
    return RF_OK;
}

static rf_status store_numbers(const rf_field *column, rf_example *example, const rf_values *values,
                               size_t count, void *into, rf_arena *scratch, rf_error *error) {
    if (column->type == RF_RAW) {
        size_t size = rf_values_join(example, values, into, count * column->item_size);
        return size == count * column->item_size ? RF_OK : fail_count(column, size, error);
    }
    bool floats = column->type == RF_FLOATS;
    size_t stored_size = floats ? sizeof(float) : sizeof(int64_t);
    void *stored =
        column->item_size == stored_size ? into : rf_arena_alloc(scratch, count * stored_size);
    if (!stored)
        return rf_arena_failure(scratch, error);
    size_t found = floats ? rf_values_to_float32(example, values, stored, count)
                          : rf_values_to_int64(example, values, stored, count);
    if (found != count)
        return fail_count(column, found, error);
    if (stored == into)
        return RF_OK;
    if (!floats)
        return narrow_integers(column, stored, count, into, error);
    for (size_t i = 0; i < count; i++)
        ((double *)into)[i] = ((const float *)stored)[i];
    return RF_OK;
}

static void store_strings(rf_example *example, rf_values values, uint8_t *into) {
    for (rf_bytes string; rf_values_next(example, &values, &string);)
        into = rf_put_string(string, into);
}

size_t rf_lay_out_column(const rf_field *column, rf_output *outputs) {
    if (column->type == RF_STRINGS)
        *outputs = rf_strings_output();
    else if (column->any_count)
        *outputs = rf_ragged_output(column->item_size);
    else
        *outputs = rf_fixed_output(column->count * column->item_size);
    return 1;
}

rf_status rf_store_default(const rf_field *column, void *into, rf_error *error) {
    if (!column->default_row.data)
        return rf_fail(error, RF_BAD_SCHEMA, "is missing, and has no default");
    if (column->outputs->ragged)
        *(rf_piece *)into = column->default_row;
    else
        memcpy(into, column->default_row.data, column->outputs->row_bytes);
    return RF_OK;
}

rf_status rf_require_step_count(const rf_field *column, size_t steps, rf_error *error) {
    if (column->any_count || steps * column->step_items == column->count)
        return RF_OK;
    return rf_fail(error, RF_BAD_SCHEMA,
                   "has %zu steps, and its shape needs %zu (a first side of None takes any number)",
                   steps, column->count / column->step_items);
}

/* Checks a feature list against the column. One with no values takes the kind that is needed. */
__attribute__((noinline)) static rf_status fit_steps(const rf_field *column, rf_example *example,
                                                     rf_values *values, rf_error *error) {
    rf_values rest = *values;
    if (!rf_values_next(example, &rest, &(rf_bytes){0}))
        values->kind = KIND_NEEDED[column->type];
    if (values->kind != KIND_NEEDED[column->type])
        return RF_OK; /* The caller says so, which helps more than a size would. */
    bool raw = column->type == RF_RAW;
    size_t steps, size = column->step_items * (raw ? column->item_size : 1);
    RF_TRY(rf_require_step_size(example, values, size, raw ? RF_IN_BYTES : RF_IN_VALUES, &steps,
                                error));
    return rf_require_step_count(column, steps, error);
}

__attribute__((noinline)) static rf_status store_any(const rf_field *column, rf_field_state *state,
                                                     rf_row_builder *builder, rf_row *row,
                                                     rf_error *error) {
    rf_example *example = &builder->payload.example;
    rf_arena *scratch = &builder->scratch;
    rf_values *values = &state->located.feature;
    void *into = rf_row_output(row, column->outputs);
    if (values->kind == RF_NO_KIND)
        return rf_store_default(column, into, error);
    if (values->form == RF_STEPS)
        RF_TRY(fit_steps(column, example, values, error));
    if (values->kind != KIND_NEEDED[column->type])
        return rf_fail(error, RF_BAD_SCHEMA, "is stored as %s, and the schema needs %s%s",
                       rf_kind_name(values->kind), rf_kind_name(KIND_NEEDED[column->type]),
                       values->kind == RF_BYTES_LIST ? " (raw=True reads bytes as numbers)" : "");
    if (!column->outputs->ragged)
        return store_numbers(column, example, values, column->count, into, scratch, error);

    /* One string is the usual case, and needs no count beforehand. */
    if (column->type == RF_STRINGS && column->count == 1 && !column->any_count) {
        rf_values rest = *values;
        rf_bytes string, another;
        if (rf_values_next(example, &rest, &string) && !rf_values_next(example, &rest, &another))
            return rf_store_string(row, string, into, error);
    }
    rf_tally tally = rf_values_tally(example, values);
    size_t unit = column->type == RF_RAW ? column->item_size : 1;
    size_t found = column->type == RF_RAW ? tally.string_bytes : tally.count;
    if (column->any_count ? found % (column->count * unit) : found != column->count)
        return fail_count(column, found, error);
    size_t count = found / unit;
    bool strings = column->type == RF_STRINGS;
    uint8_t *data = rf_row_alloc(
        row, strings ? count * sizeof(size_t) + tally.string_bytes : count * column->item_size,
        error);
    if (!data)
        return error->status;
    *(rf_piece *)into = (rf_piece){data, count};
    if (!strings)
        return store_numbers(column, example, values, count, data, scratch, error);
    store_strings(example, *values, data);
    return RF_OK;
}

/* False unless the run is just the column's numbers, and they need no conversion. */
static inline bool copy_run(const rf_field *column, rf_message run, rf_bytes payload, void *into) {
    size_t count = column->count;
    if (column->type == RF_INTEGERS) {
        if (column->item_size != sizeof(int64_t))
            return false;
        size_t found = count == 1
                           ? rf_read_varint(&run, into)
                           : rf_decode_varints(&run, payload.data + payload.size, into, count);
        return found == count && run.at == run.end;
    }
    size_t size = run.end - run.at;
    if (size != count * column->item_size ||
        (column->type == RF_FLOATS && column->item_size != sizeof(float)))
        return false;
    if (size == sizeof(float)) /* A lone float is common, and not worth a call. */
        memcpy(into, run.at, sizeof(float));
    else
        memcpy(into, run.at, size);
    return true;
}

/* Runs for every column of every record, so the usual case is kept apart from the rest. */
static rf_status store(const rf_field *column, rf_field_state *state, rf_row_builder *builder,
                       rf_row *row, rf_error *error) {
    const rf_values *values = &state->located.feature;
    rf_message run;
    if (values->kind == KIND_NEEDED[column->type] && !column->any_count &&
        rf_values_only_run(values, &run)) {
        void *into = rf_row_output(row, column->outputs);
        if (column->type == RF_STRINGS && column->count == 1)
            return rf_store_string(row, rf_message_bytes(run), into, error);
        if (column->type != RF_STRINGS &&
            copy_run(column, run, builder->payload.example.payload, into))
            return RF_OK;
    }
    return store_any(column, state, builder, row, error);
}

const rf_field_kind rf_column_field = {"column", RF_NEEDS_FEATURE, rf_lay_out_column,
                                       .store = store};
