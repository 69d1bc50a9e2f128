/* A column whose strings are decoded one by one, and the results joined. A row of fixed size is
 * decoded in place. Any other is measured first, so that it takes no memory unless it is sound. */
#include "pipeline/fields/columns.h"
#include "records/io/inflate.h"
#include "records/payloads/feature_list.h"

enum {
    /* What Python adds to each string counts against the limit, since a tensor can repeat one. */
    STRING_OVERHEAD = 56,
    /* A stream that inflates to more than these allow is inflated twice. */
    LEAST_TRIAL_ROOM = 256 << 10,
    USUAL_INFLATION = 4,
    TRIAL_SHARE_OF_BUDGET = 8,
};

#define MOST_DECODED_BYTES ((size_t)1 << 60)

static rf_status require_strings(const rf_field *column, rf_example *example,
                                 const rf_values *values, rf_error *error) {
    if (values->kind != RF_BYTES_LIST)
        return rf_fail(error, RF_BAD_SCHEMA, "is stored as %s, and encoding=\"%s\" needs bytes",
                       rf_kind_name(values->kind), column->encoding->name);
    if (values->form != RF_STEPS)
        return RF_OK;
    size_t steps;
    RF_TRY(rf_require_step_size(example, values, 1, RF_IN_VALUES, &steps, error));
    return rf_require_step_count(column, steps, error);
}

/* With no room, so that it only measures. */
static rf_decoding start_decoding(const rf_field *column, rf_row_builder *builder) {
    const rf_recipe *recipe = builder->recipe;
    return (rf_decoding){
        .form = {column->dtype, column->type == RF_STRINGS ? 0 : column->item_size, column->sides},
        .max_nesting = recipe->max_nesting,
        .scratch = &builder->scratch,
        .most = RF_MIN(recipe->max_record_bytes, MOST_DECODED_BYTES),
    };
}

/* Numbers are counted in bytes, and strings one by one. */
static size_t amount_of(const rf_decoding *decoding) {
    return decoding->form.item_size ? decoding->size : decoding->string_count;
}

static size_t unit_of(const rf_decoding *decoding) {
    return RF_MAX(decoding->form.item_size, 1);
}

static const char *string_name(const rf_values *values) {
    return values->form == RF_STEPS ? "step" : "string";
}

static rf_status blame_string(const rf_values *values, size_t number, rf_error *error) {
    if (!rf_is_bad_sample(error->status))
        return error->status;
    rf_error cause = *error;
    return rf_fail(error, cause.status, "cannot be decoded: its %s %zu %s", string_name(values),
                   number, cause.message);
}

/* Stops without a failure once there is more output than `decoding->most`. */
static rf_status decode_all(const rf_field *column, rf_example *example, rf_values values,
                            rf_decoding *decoding, rf_error *error) {
    size_t number = 0, step_amount = column->step_items * unit_of(decoding);
    for (rf_bytes string; rf_values_next(example, &values, &string); number++) {
        size_t before = amount_of(decoding);
        if (column->encoding->decode(decoding, string, error) != RF_OK)
            return blame_string(&values, number, error);
        if (decoding->size > decoding->most)
            break;
        size_t made = amount_of(decoding) - before;
        if ((values.form == RF_STEPS || column->steps_as_strings) && made != step_amount)
            return rf_fail(error, RF_BAD_SCHEMA,
                           "decodes to %zu %s in %s %zu, and the schema needs %zu in each", made,
                           decoding->form.item_size ? "bytes" : "values", string_name(&values),
                           number, step_amount);
    }
    return RF_OK;
}

static rf_status require_count(const rf_field *column, const rf_decoding *decoding,
                               rf_error *error) {
    size_t found = amount_of(decoding), needed = column->count * unit_of(decoding);
    if (column->any_count ? found % needed == 0 : found == needed)
        return RF_OK;
    return rf_fail(error, RF_BAD_SCHEMA, "decodes to %zu %s, and its shape needs %s%zu", found,
                   decoding->form.item_size ? "bytes" : "values",
                   column->any_count ? "a multiple of " : "", needed);
}

static rf_status store_in_place(const rf_field *column, const rf_values *values,
                                rf_row_builder *builder, uint8_t *into, rf_error *error) {
    rf_decoding decoding = start_decoding(column, builder);
    decoding.into = into;
    decoding.room = decoding.most = column->outputs->row_bytes;
    RF_TRY(decode_all(column, &builder->payload.example, *values, &decoding, error));
    if (decoding.size > decoding.most)
        return rf_fail(error, RF_BAD_SCHEMA,
                       "decodes to more than the %zu bytes that its shape needs", decoding.most);
    return require_count(column, &decoding, error);
}

/* Decodes into whatever room `decoding` has, and checks the size of the whole. */
static rf_status measure(const rf_field *column, const rf_values *values, rf_row_builder *builder,
                         rf_decoding *decoding, rf_error *error) {
    RF_TRY(decode_all(column, &builder->payload.example, *values, decoding, error));
    if (decoding->size > decoding->most ||
        decoding->string_count * STRING_OVERHEAD > decoding->most - decoding->size)
        return rf_fail(error, RF_OVER_CAP, "decodes to more than max_record_bytes=%zu",
                       decoding->most);
    return require_count(column, decoding, error);
}

/* Scratch in which to keep the output while it is measured, where measuring is most of the work. */
static size_t trial_room(const rf_field *column, const rf_values *values, rf_row_builder *builder) {
    if (column->encoding->states_size)
        return 0;
    rf_tally tally = rf_values_tally(&builder->payload.example, values);
    size_t one_step_each = tally.count * column->step_items * column->item_size;
    size_t room = RF_MAX(one_step_each, LEAST_TRIAL_ROOM + USUAL_INFLATION * tally.string_bytes);
    room = RF_MIN(room, RF_MAX_INFLATION * tally.string_bytes);
    const rf_budget *budget = builder->scratch.budget;
    return budget ? RF_MIN(room, budget->limit / TRIAL_SHARE_OF_BUDGET) : room;
}

static rf_status store_piece(const rf_field *column, const rf_values *values,
                             rf_row_builder *builder, rf_row *row, rf_piece *piece,
                             rf_error *error) {
    rf_decoding trial = start_decoding(column, builder);
    size_t room = RF_MIN(trial_room(column, values, builder), trial.most);
    if (room && (trial.into = rf_arena_alloc(&builder->scratch, room)))
        trial.room = room;
    RF_TRY(measure(column, values, builder, &trial, error));
    uint8_t *data = rf_row_alloc(row, trial.size, error);
    if (!data)
        return error->status;
    *piece = (rf_piece){data, amount_of(&trial) / unit_of(&trial)};
    if (trial.into && trial.size <= trial.room) {
        memcpy(data, trial.into, trial.size);
        return RF_OK;
    }
    rf_decoding decoding = trial;
    decoding.into = data;
    decoding.room = trial.size;
    decoding.size = decoding.string_count = 0;
    return decode_all(column, &builder->payload.example, *values, &decoding, error);
}

/* The payload names the feature only in an error about the schema. */
static rf_status blame_limit(const rf_field *column, const rf_recipe *recipe, rf_error *error) {
    rf_bytes name = recipe->keys[column->keys[0]];
    rf_error predicate = *error;
    return rf_fail(error, RF_OVER_CAP, "the feature '%.*s' %s", (int)name.size,
                   (const char *)name.data, predicate.message);
}

static rf_status store(const rf_field *column, rf_field_state *state, rf_row_builder *builder,
                       rf_row *row, rf_error *error) {
    const rf_values *values = &state->located.feature;
    void *into = rf_row_output(row, column->outputs);
    if (values->kind == RF_NO_KIND)
        return rf_store_default(column, into, error);
    RF_TRY(require_strings(column, &builder->payload.example, values, error));
    rf_arena_mark mark = rf_arena_here(&builder->scratch);
    rf_status status = column->outputs->ragged
                           ? store_piece(column, values, builder, row, into, error)
                           : store_in_place(column, values, builder, into, error);
    rf_arena_rewind(&builder->scratch, mark);
    return status == RF_OVER_CAP ? blame_limit(column, builder->recipe, error) : status;
}

const rf_field_kind rf_encoded_column_field = {"encoded column", RF_NEEDS_FEATURE,
                                               rf_lay_out_column, .store = store};

static size_t lay_out_size(const rf_field *column RF_UNUSED, rf_output *outputs) {
    *outputs = rf_fixed_output(sizeof(rf_tally));
    return 1;
}

static rf_status store_size(const rf_field *column, rf_field_state *state, rf_row_builder *builder,
                            rf_row *row, rf_error *error) {
    const rf_values *values = &state->located.feature;
    rf_decoding decoding = start_decoding(column, builder);
    RF_TRY(require_strings(column, &builder->payload.example, values, error));
    RF_TRY(measure(column, values, builder, &decoding, error));
    *(rf_tally *)rf_row_output(row, column->outputs) =
        (rf_tally){decoding.string_count, decoding.size - decoding.string_count * sizeof(size_t)};
    return RF_OK;
}

const rf_field_kind rf_decoded_size_field = {"decoded size", RF_NEEDS_FEATURE, lay_out_size,
                                             .store = store_size};
