#include "pipeline/row_builder.h"

#include <stdlib.h>

#include "pipeline/fields/field.h"

rf_status rf_row_builder_start(rf_row_builder *builder, const rf_recipe *recipe, rf_budget *budget,
                               rf_error *error) {
    *builder = (rf_row_builder){
        .recipe = recipe,
        .states = calloc(recipe->field_count + 1, sizeof(rf_field_state)),
        .scratch.budget = budget,
        .frame_scratch.budget = budget,
        .payload = {.recipe = recipe,
                    .scratch = &builder->scratch,
                    .entries = calloc(recipe->key_count + 1, sizeof(rf_entry))},
    };
    if (!builder->states || !builder->payload.entries)
        return rf_fail_no_memory(error);
    for (size_t i = 0; i < recipe->field_count; i++) {
        const rf_field *field = &recipe->fields[i];
        if (field->kind->decodes && !(builder->states[i].decoder = rf_decoder_new()))
            return rf_fail_no_memory(error);
        if (field->kind->start)
            field->kind->start(field, &builder->states[i], builder);
    }
    return RF_OK;
}

void rf_row_builder_free(rf_row_builder *builder) {
    for (size_t i = 0; builder->states && i < builder->recipe->field_count; i++)
        rf_decoder_free(builder->states[i].decoder);
    free(builder->states);
    free(builder->payload.entries);
    rf_row_builder_release_memory(builder);
}

void rf_row_builder_release_memory(rf_row_builder *builder) {
    rf_arena_release(&builder->scratch);
    rf_arena_release(&builder->frame_scratch);
}

static rf_status read_fields(rf_row_builder *builder, rf_row *row, rf_error *error) {
    const rf_recipe *recipe = builder->recipe;
    const rf_payload_kind *payload = recipe->payload;
    const rf_field *end = recipe->fields + recipe->field_count;
    rf_field_state *state = builder->states;
    for (const rf_field *field = recipe->fields; field < end; field++, state++) {
        const rf_field_kind *kind = field->kind;
        RF_TRY(payload->locate[kind->needs](&builder->payload, field, &state->located, error));
        if (kind->store && kind->store(field, state, builder, row, error) != RF_OK) {
            if (payload->explain)
                payload->explain(&builder->payload, field, error);
            return error->status;
        }
    }
    return RF_OK;
}

static rf_status render_fields(rf_row_builder *builder, rf_row *row, rf_error *error) {
    const rf_recipe *recipe = builder->recipe;
    for (size_t turn = 0; turn <= recipe->last_turn; turn++) {
        for (size_t i = 0; i < recipe->field_count; i++) {
            const rf_field *field = &recipe->fields[i];
            if (field->kind->render && field->turn == turn)
                RF_TRY(field->kind->render(field, &builder->states[i], builder, row, error));
        }
    }
    return RF_OK;
}

rf_status rf_row_builder_fill(rf_row_builder *builder, rf_bytes payload, int64_t position,
                              uint64_t key, rf_row *row, rf_error *error) {
    const rf_payload_kind *kind = builder->recipe->payload;
    if (builder->scratch.used || builder->scratch.charged)
        rf_arena_reset(&builder->scratch);
    builder->position = position;
    builder->key = key;
    RF_TRY(kind->open(&builder->payload, payload, error));
    rf_status status = read_fields(builder, row, error);
    /* A malformed payload is the cause of whatever else went wrong. */
    if (kind->verdict)
        RF_TRY(kind->verdict(&builder->payload, error));
    if (status != RF_OK || !builder->recipe->image_count)
        return status;
    return render_fields(builder, row, error);
}
