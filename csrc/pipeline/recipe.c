#include "pipeline/recipe.h"

#include <stdlib.h>

#include "pipeline/fields/field.h"

static const rf_field_kind *const FIELD_KINDS[] = {
    &rf_image_field,  &rf_stored_image_field,   &rf_labels_field,
    &rf_boxes_field,  &rf_stored_boxes_field,   &rf_id_field,
    &rf_column_field, &rf_view_field,           &rf_mix_field,
    &rf_frames_field, &rf_encoded_column_field, &rf_decoded_size_field,
};

static const rf_payload_kind *const PAYLOAD_KINDS[] = {
    &rf_example_payload,
    &rf_image_record_payload,
    &rf_image_file_payload,
    &rf_tar_sample_payload,
};

const rf_field_kind *rf_field_kind_named(const char *name) {
    for (size_t i = 0; i < sizeof FIELD_KINDS / sizeof *FIELD_KINDS; i++)
        if (strcmp(FIELD_KINDS[i]->name, name) == 0)
            return FIELD_KINDS[i];
    return NULL;
}

const rf_payload_kind *rf_payload_kind_named(const char *name) {
    for (size_t i = 0; i < sizeof PAYLOAD_KINDS / sizeof *PAYLOAD_KINDS; i++)
        if (strcmp(PAYLOAD_KINDS[i]->name, name) == 0)
            return PAYLOAD_KINDS[i];
    return NULL;
}

rf_status rf_recipe_prepare(rf_recipe *recipe, rf_error *error) {
    rf_output *outputs = calloc(recipe->field_count * RF_MOST_OUTPUTS + 1, sizeof *outputs);
    if (!outputs)
        return rf_fail_no_memory(error);
    recipe->outputs = outputs;
    size_t count = 0;
    for (size_t i = 0; i < recipe->field_count; i++) {
        rf_field *field = &recipe->fields[i];
        if (!recipe->payload->locate[field->kind->needs])
            return rf_fail(error, RF_BAD_SCHEMA, "the payload \"%s\" cannot give the field \"%s\"",
                           recipe->payload->name, field->kind->name);
        field->outputs = outputs + count;
        field->output_count = field->kind->lay_out(field, outputs + count);
        count += field->output_count;
        recipe->finishes_batches |= field->kind->finish_batch != NULL;
        recipe->last_turn = RF_MAX(recipe->last_turn, field->turn);
        field->image_number = recipe->image_count;
        if (field->kind->decodes)
            recipe->image_count += RF_MAX(field->frames, 1);
    }
    outputs[count] = rf_fixed_output(sizeof(int64_t));
    recipe->positions = &outputs[count];
    recipe->output_count = count + 1;
    for (size_t i = 0; i < recipe->output_count; i++)
        outputs[i].number = i;
    return RF_OK;
}

void rf_recipe_release(rf_recipe *recipe) {
    free(recipe->outputs);
}
