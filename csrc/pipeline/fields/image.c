/* An image: decoded and transformed by the field's plan, one more view of that, or as stored. */
#include "pipeline/fields/image.h"

#include "core/random.h"

size_t rf_image_bytes(const rf_plan *plan, rf_size size, rf_pixel_type type, size_t count) {
    size_t each = (size_t)rf_area(size) * rf_pixel_bytes(plan, type), all;
    return __builtin_mul_overflow(each, count, &all) ? SIZE_MAX / 4 : RF_MIN(all, SIZE_MAX / 4);
}

size_t rf_lay_out_images(const rf_field *field, size_t count, rf_output *outputs) {
    outputs[RF_PIXELS] =
        rf_fixed_output(rf_image_bytes(field->plan, field->size, field->pixel_type, count));
    outputs[RF_ODD_PIXELS] = rf_ragged_output(1);
    outputs[RF_IMAGE_FACTS] = rf_fixed_output(sizeof(rf_image_facts));
    return RF_IMAGE_OUTPUTS;
}

static size_t lay_out(const rf_field *field, rf_output *outputs) {
    return rf_lay_out_images(field, 1, outputs);
}

/* NULL if the image cannot be raw pixels. */
static const rf_raw_shape *raw_shape_of(const rf_field *field, const rf_field_state *state) {
    if (field->has_shape_keys)
        return &state->located.raw_shape;
    return field->raw_shape.height ? &field->raw_shape : NULL;
}

/* The first image draws from the sample's key, and saved loader state depends on that. The others
 * count down from the top, clear of the small numbers from which other keys are derived. */
static uint64_t image_key(const rf_field *field, uint64_t sample_key) {
    return field->image_number ? rf_derive_key(sample_key, -field->image_number) : sample_key;
}

void rf_lend_seek_points(const rf_field *field, rf_field_state *state, rf_row_builder *builder,
                         size_t number, rf_bytes encoded) {
    uint64_t image =
        builder->position * builder->recipe->image_count + field->image_number + number;
    size_t count = rf_render_seek_point_count(state->decoder);
    rf_render_lend_seek_points(
        state->decoder,
        rf_seek_points_of(builder->seek_points, image, encoded, count, builder->scratch.budget));
}

rf_status rf_place_images(const rf_field *field, const rf_decoder *decoder, rf_size size,
                          size_t count, rf_row *row, void **pixels, rf_error *error) {
    *pixels = rf_row_output(row, &field->outputs[RF_PIXELS]);
    rf_piece odd = {0};
    rf_pixel_type type = rf_render_pixel_type(decoder);
    if (field->any_count || !rf_same_sizes(size, field->size) ||
        !rf_same_pixel_type(type, field->pixel_type)) {
        odd.count = rf_image_bytes(field->plan, size, type, count);
        if (!(odd.data = *pixels = rf_row_alloc(row, odd.count, error)))
            return error->status;
    }
    *(rf_piece *)rf_row_output(row, &field->outputs[RF_ODD_PIXELS]) = odd;
    *rf_facts_of(field, row) = (rf_image_facts){.size = size, .type = type};
    return RF_OK;
}

/* The fields of further views come straight after their image's. All share one key, so that steps
 * which they have in common draw alike. */
static rf_status render(const rf_field *field, rf_field_state *state, rf_row_builder *builder,
                        rf_row *row, rf_error *error) {
    uint64_t key = image_key(field, builder->key);
    RF_TRY(rf_render_begin_either(state->decoder, field->plan, state->located.image,
                                  raw_shape_of(field, state), key, &builder->scratch, &state->size,
                                  error));
    const rf_field *end = builder->recipe->fields + builder->recipe->field_count;
    for (size_t i = 1; field + i < end && field[i].kind == &rf_view_field; i++)
        RF_TRY(rf_render_add_view(state->decoder, field[i].plan, key, &state[i].view,
                                  &state[i].size, error));
    RF_TRY(rf_keep_geometry(state, builder, error));
    rf_lend_seek_points(field, state, builder, 0, state->located.image);
    void *pixels;
    RF_TRY(rf_place_images(field, state->decoder, state->size, 1, row, &pixels, error));
    RF_TRY(rf_render_finish(state->decoder, pixels, error));
    rf_facts_of(field, row)->completed = rf_render_was_completed(state->decoder);
    return RF_OK;
}

const rf_field_kind rf_image_field = {"image", RF_NEEDS_IMAGE, lay_out, .render = render,
                                      .decodes = true};

static rf_status render_view(const rf_field *field, rf_field_state *state, rf_row_builder *builder,
                             rf_row *row, rf_error *error) {
    void *pixels;
    rf_decoder *decoder = builder->states[field->follows].decoder;
    RF_TRY(rf_place_images(field, decoder, state->size, 1, row, &pixels, error));
    return rf_render_view(decoder, state->view, pixels, error);
}

const rf_field_kind rf_view_field = {"view", RF_NEEDS_IMAGE, lay_out, .render = render_view};

static size_t lay_out_stored(const rf_field *field RF_UNUSED, rf_output *outputs) {
    outputs[0] = rf_strings_output();
    outputs[1] = rf_fixed_output(sizeof(rf_raw_shape));
    return 2;
}

static rf_status store_encoded(const rf_field *field, rf_field_state *state,
                               rf_row_builder *builder RF_UNUSED, rf_row *row, rf_error *error) {
    const rf_raw_shape *shape = raw_shape_of(field, state);
    *(rf_raw_shape *)rf_row_output(row, &field->outputs[1]) = shape ? *shape : (rf_raw_shape){0};
    return rf_store_string(row, state->located.image, rf_row_output(row, field->outputs), error);
}

const rf_field_kind rf_stored_image_field = {"stored image", RF_NEEDS_IMAGE, lay_out_stored,
                                             .store = store_encoded};
