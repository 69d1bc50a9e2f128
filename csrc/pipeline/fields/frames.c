/* An ImageFeature: the strings of one feature as frames, which all draw from one key.
 * Each frame is decoded in scratch that the next uses again, so a long video needs no more. */
#include <stdio.h>

#include "core/random.h"
#include "pipeline/fields/image.h"
#include "records/payloads/feature_list.h"

/* Outside a loader there is no budget, and a small record can claim any number of huge frames. */
#define MOST_UNBUDGETED_BYTES ((size_t)4 << 30)

static size_t lay_out(const rf_field *field, rf_output *outputs) {
    return rf_lay_out_images(field, field->any_count ? 0 : RF_MAX(field->frames, 1), outputs);
}

static void meet_leader(const rf_field *field, rf_field_state *state, rf_row_builder *builder) {
    if (!field->turn)
        return;
    rf_field_state *leader = &builder->states[field->follows];
    leader->is_followed = true;
    rf_decoder_show_leader(state->decoder, &leader->geometry);
}

/* These messages leave it to the payload to name the feature. */
static rf_status count_strings(const rf_field *field, rf_field_state *state,
                               rf_row_builder *builder, rf_row *row RF_UNUSED, rf_error *error) {
    const rf_values *values = &state->located.feature;
    if (values->kind == RF_NO_KIND)
        return rf_fail(error, RF_BAD_SCHEMA, "is missing");
    size_t count = rf_values_tally(&builder->payload.example, values).count;
    if (count && values->kind != RF_BYTES_LIST)
        return rf_fail(error, RF_BAD_SCHEMA, "is stored as %s, and an ImageFeature needs bytes",
                       rf_kind_name(values->kind));
    /* A step with no string, or with several, would shift every later frame. */
    if (values->form == RF_STEPS)
        RF_TRY(rf_require_step_size(&builder->payload.example, values, 1, RF_IN_VALUES, &count,
                                    error));
    if (!count && !field->any_count)
        return rf_fail(error, RF_BAD_SCHEMA, "is empty");
    if (count > 1 && !field->any_count && !field->frames)
        return rf_fail(error, RF_BAD_SCHEMA,
                       "holds %zu strings, not one image; frames= takes several", count);
    state->string_count = count;
    return RF_OK;
}

/* One row's frames, as they are made. */
typedef struct {
    const rf_field *field;
    rf_field_state *state;
    rf_row_builder *builder;
    rf_row *row;
    uint64_t key;
    size_t count;

    /* Set by the first frame. */
    uint8_t *pixels;
    size_t frame_bytes;
} row_frames;

/* By name, so that the rest of the schema has no bearing on a feature's draws. The numbers count
 * down from the top, clear of the small ones from which other keys are derived. */
static uint64_t key_of(const rf_field *field, uint64_t sample_key) {
    return rf_derive_key(sample_key, ~(uint64_t)field->name_hash);
}

static rf_status begin(const row_frames *clip, rf_bytes string, rf_size *size, rf_error *error) {
    const rf_field *field = clip->field;
    rf_decoder *decoder = clip->state->decoder;
    rf_arena *scratch = &clip->builder->frame_scratch;
    rf_arena_reset(scratch);
    if (field->raw_shape.height)
        return rf_render_begin_raw(decoder, field->plan, string, field->raw_shape, clip->key,
                                   scratch, size, error);
    return rf_render_begin(decoder, field->plan, string, clip->key, scratch, size, error);
}

static rf_status make_room(row_frames *clip, rf_size size, rf_error *error) {
    const rf_plan *plan = clip->field->plan;
    const rf_decoder *decoder = clip->state->decoder;
    rf_pixel_type type = rf_render_pixel_type(decoder);
    if (!clip->builder->scratch.budget &&
        rf_image_bytes(plan, size, type, clip->count) > MOST_UNBUDGETED_BYTES)
        return rf_fail(error, RF_OVER_CAP,
                       "%zu frames of %dx%d are more than the 4 GiB that a feature may come to "
                       "outside a loader; take fewer with frames=, or resize them",
                       clip->count, size.width, size.height);
    void *pixels;
    if (rf_place_images(clip->field, decoder, size, clip->count, clip->row, &pixels, error) !=
        RF_OK) {
        if (clip->count > 1)
            rf_error_append(error, ", or take less than its %zu frames of %dx%d", clip->count,
                            size.width, size.height);
        return error->status;
    }
    clip->pixels = pixels;
    clip->frame_bytes = rf_image_bytes(plan, size, type, 1);
    return rf_keep_geometry(clip->state, clip->builder, error);
}

static rf_status require_like_first(const row_frames *clip, rf_size size, rf_error *error) {
    const rf_image_facts *first = rf_facts_of(clip->field, clip->row);
    rf_pixel_type type = rf_render_pixel_type(clip->state->decoder);
    if (!rf_same_pixel_type(type, first->type))
        return rf_fail(error, RF_BAD_SCHEMA,
                       "this frame stores %d x uint%d a pixel, and the first %d x uint%d; "
                       "mode=\"stored\" needs the same channels and type in every frame",
                       type.channels, type.bits, first->type.channels, first->type.bits);
    if (!rf_same_sizes(size, first->size))
        return rf_fail(error, RF_BAD_SCHEMA,
                       "this frame comes out as %dx%d, and the first as %dx%d; give them one size "
                       "with a transform such as T.Resize((224, 224))",
                       size.width, size.height, first->size.width, first->size.height);
    if (clip->state->is_followed &&
        !rf_render_has_geometry(clip->state->decoder, &clip->state->geometry))
        return rf_fail(error, RF_BAD_SCHEMA,
                       "this frame is not stored at the size and orientation of the first, so "
                       "there is no one geometry for another feature to follow");
    return RF_OK;
}

static rf_status render_frame(row_frames *clip, size_t number, rf_bytes string, rf_error *error) {
    rf_decoder *decoder = clip->state->decoder;
    rf_size size;
    RF_TRY(begin(clip, string, &size, error));
    RF_TRY(number ? require_like_first(clip, size, error) : make_room(clip, size, error));
    if (number < RF_MAX(clip->field->frames, 1))
        rf_lend_seek_points(clip->field, clip->state, clip->builder, number, string);
    RF_TRY(rf_render_finish(decoder, clip->pixels + number * clip->frame_bytes, error));
    rf_facts_of(clip->field, clip->row)->completed |= rf_render_was_completed(decoder);
    return RF_OK;
}

static rf_status blame_frame(const row_frames *clip, size_t number, rf_error *error) {
    if (!rf_is_bad_sample(error->status) && error->status != RF_OVER_BUDGET)
        return error->status;
    const rf_field *field = clip->field;
    rf_bytes name = clip->builder->recipe->keys[field->keys[0]];
    char frame[32] = "";
    if (field->frames || field->any_count)
        snprintf(frame, sizeof frame, ", frame %zu", number);
    rf_error cause = *error;
    return rf_fail(error, cause.status, "the feature '%.*s'%s: %s", (int)name.size,
                   (const char *)name.data, frame, cause.message);
}

static bool same_strings(rf_bytes a, rf_bytes b) {
    return a.size == b.size && (a.data == b.data || memcmp(a.data, b.data, a.size) == 0);
}

static void store_no_frames(const rf_field *field, rf_row *row) {
    *(rf_piece *)rf_row_output(row, &field->outputs[RF_ODD_PIXELS]) = (rf_piece){0};
    *rf_facts_of(field, row) = (rf_image_facts){0};
}

static rf_status render(const rf_field *field, rf_field_state *state, rf_row_builder *builder,
                        rf_row *row, rf_error *error) {
    row_frames clip = {field,
                       state,
                       builder,
                       row,
                       key_of(field, builder->key),
                       .count = field->any_count ? state->string_count : RF_MAX(field->frames, 1)};
    state->has_geometry = false;
    if (!clip.count) {
        store_no_frames(field, row);
        return RF_OK;
    }
    if (field->turn && !builder->states[field->follows].has_geometry) {
        rf_fail(error, RF_BAD_SCHEMA, "the feature that it follows has no frames");
        return blame_frame(&clip, 0, error);
    }
    rf_values strings = state->located.feature;
    rf_bytes string = {0};
    for (size_t number = 0; number < clip.count; number++) {
        if (builder->stopping && *builder->stopping)
            return rf_fail(error, RF_CLOSED, "the loader is closed");
        rf_bytes previous = string;
        if (number < state->string_count)
            rf_values_next(&builder->payload.example, &strings, &string);
        /* Besides the last frame, a step's history repeats where it is clamped to its episode. */
        if (number && same_strings(string, previous)) {
            uint8_t *frame = clip.pixels + number * clip.frame_bytes;
            memcpy(frame, frame - clip.frame_bytes, clip.frame_bytes);
        } else if (render_frame(&clip, number, string, error) != RF_OK) {
            return blame_frame(&clip, number, error);
        }
    }
    return RF_OK;
}

const rf_field_kind rf_frames_field = {
    "frames",        RF_NEEDS_FEATURE,    lay_out, .store = count_strings, .render = render,
    .decodes = true, .start = meet_leader};
