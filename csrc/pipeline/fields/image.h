/* What the fields that decode images have in common. */
#pragma once

#include "pipeline/fields/field.h"

/* A row of RF_IMAGE_FACTS. _fields/images.py mirrors this. */
typedef struct {
    rf_size size;
    rf_pixel_type type;
    int32_t completed; /* 1 if strict=False let the decoder make pixels up. */
} rf_image_facts;

static inline rf_image_facts *rf_facts_of(const rf_field *field, const rf_row *row) {
    return rf_row_output(row, &field->outputs[RF_IMAGE_FACTS]);
}

/* Of `count` images. A size that would overflow comes out as one that no memory can hold. */
size_t rf_image_bytes(const rf_plan *plan, rf_size size, rf_pixel_type type, size_t count);

/* The outputs of a field whose rows have room for `count` images. */
size_t rf_lay_out_images(const rf_field *field, size_t count, rf_output *outputs);

/* Finds room in the row for `count` images like the one that `decoder` drew at `size`. */
rf_status rf_place_images(const rf_field *field, const rf_decoder *decoder, rf_size size,
                          size_t count, rf_row *row, void **pixels, rf_error *error);

/* Lends the field's decoder the seek points of `encoded`, which is the field's image `number`. */
void rf_lend_seek_points(const rf_field *field, rf_field_state *state, rf_row_builder *builder,
                         size_t number, rf_bytes encoded);

/* Keeps the geometry of the image that was just begun, if another field follows it. */
static inline rf_status rf_keep_geometry(rf_field_state *state, rf_row_builder *builder,
                                         rf_error *error) {
    if (!state->is_followed)
        return RF_OK;
    state->has_geometry = true;
    return rf_render_geometry(state->decoder, &builder->scratch, &state->geometry, error);
}
