/* The kinds of field. Each turns the values that the payload located into a row of its outputs.
 * A new kind is one rf_field_kind, listed in recipe.c. */
#pragma once

#include "pipeline/row_builder.h"

enum { RF_MOST_OUTPUTS = 3 }; /* Of one field. */

typedef rf_status rf_field_stage(const rf_field *field, rf_field_state *state,
                                 rf_row_builder *builder, rf_row *row, rf_error *error);

/* A kind has `store` or `render`, and that writes all of its outputs. The rest is optional. */
struct rf_field_kind {
    const char *name;
    rf_need needs;

    /* Describes the field's outputs, and returns how many there are. */
    size_t (*lay_out)(const rf_field *field, rf_output *outputs);

    /* Runs as soon as the field's values are located. */
    rf_field_stage *store;

    /* Runs once the whole record is known to be sound, in a recipe that has an image. */
    rf_field_stage *render;

    bool decodes; /* The field gets a decoder, and seek points. */

    /* Runs once for each thread. */
    void (*start)(const rf_field *field, rf_field_state *state, rf_row_builder *builder);

    /* Runs on one worker once all the `rows` of a batch are filled. Bad samples' rows are zeros. */
    void (*finish_batch)(const rf_recipe *recipe, const rf_field *field, rf_batch *batch,
                         size_t rows);
};

extern const rf_field_kind rf_image_field, rf_labels_field, rf_id_field, rf_boxes_field,
    rf_column_field, rf_view_field, rf_mix_field, rf_frames_field;

/* The second gives the rf_tally of what the first would decode, and takes no memory for that. */
extern const rf_field_kind rf_encoded_column_field, rf_decoded_size_field;

/* These give values as the record stores them. */
extern const rf_field_kind rf_stored_image_field, rf_stored_boxes_field;

/* The outputs of an image, a view or frames. One that is not of the field's size and type has no
 * room in RF_PIXELS, and goes to RF_ODD_PIXELS. */
enum { RF_PIXELS, RF_ODD_PIXELS, RF_IMAGE_FACTS, RF_IMAGE_OUTPUTS };

static inline rf_output rf_fixed_output(size_t row_bytes) {
    return (rf_output){.row_bytes = row_bytes};
}

static inline rf_output rf_ragged_output(size_t item_size) {
    return (rf_output){.row_bytes = sizeof(rf_piece), .ragged = true, .item_size = item_size};
}

static inline rf_output rf_strings_output(void) {
    return rf_ragged_output(0);
}

/* Gives `row` a copy of `count` items as its piece of a ragged output. */
static inline rf_status rf_store_items(rf_row *row, const rf_output *output, const void *items,
                                       size_t count, rf_error *error) {
    uint8_t *data = rf_row_alloc(row, count * output->item_size, error);
    if (!data)
        return error->status;
    memcpy(data, items, count * output->item_size);
    *(rf_piece *)rf_row_output(row, output) = (rf_piece){data, count};
    return RF_OK;
}

/* Writes one item of an output of strings, and returns its end. */
static inline uint8_t *rf_put_string(rf_bytes string, uint8_t *into) {
    memcpy(into, &string.size, sizeof string.size);
    memcpy(into + sizeof string.size, string.data, string.size);
    return into + sizeof string.size + string.size;
}

static inline rf_status rf_store_string(rf_row *row, rf_bytes string, rf_piece *into,
                                        rf_error *error) {
    uint8_t *data = rf_row_alloc(row, sizeof string.size + string.size, error);
    if (!data)
        return error->status;
    rf_put_string(string, data);
    *into = (rf_piece){data, 1};
    return RF_OK;
}
