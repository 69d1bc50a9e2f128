/* MixUp and CutMix: each sound row of a batch takes a share of the one before it, and the first
 * of the last. The field's output says who took how much from whom, for the labels. */
#include <math.h>

#include "core/distributions.h"
#include "image/plan.h"
#include "pipeline/fields/field.h"

/* One of the field's `mixes`. Python packs these as three doubles. */
typedef struct {
    double cuts; /* 1 for CutMix, and 0 for MixUp. */
    double alpha;
    double bound; /* The probability of this mix or an earlier one. */
} mix;

/* `_MIXED_ROW` in _fields/mixing.py mirrors this. */
typedef struct {
    uint64_t key;    /* Not 0 if the row takes part. */
    int64_t partner; /* The number of a row. */
    double taken;    /* The partner's share. */
} mixed_row;

static size_t lay_out(const rf_field *field RF_UNUSED, rf_output *outputs) {
    *outputs = rf_fixed_output(sizeof(mixed_row));
    return 1;
}

static rf_status enrol(const rf_field *field, rf_field_state *state RF_UNUSED,
                       rf_row_builder *builder, rf_row *row, rf_error *error) {
    rf_size size = builder->states[field->follows].size;
    rf_size expected = builder->recipe->fields[field->follows].size;
    if (size.width != expected.width || size.height != expected.height) {
        /* No policy may pass over this, since the odd one may as well be the first image. */
        rf_fail(error, RF_BAD_SCHEMA,
                "this image is %dx%d, and the dataset's first is %dx%d; MixUp and CutMix need a "
                "transform that gives all images one size",
                size.width, size.height, expected.width, expected.height);
        error->place.record = builder->position;
        rf_row_fail_batch(row, error);
    }
    rf_pixel_type type = rf_render_pixel_type(builder->states[field->follows].decoder);
    rf_pixel_type first = builder->recipe->fields[field->follows].pixel_type;
    if (!rf_same_pixel_type(type, first)) {
        rf_fail(error, RF_BAD_SCHEMA,
                "this image stores %d x uint%d a pixel, and the dataset's first %d x uint%d; MixUp "
                "and CutMix need all images alike",
                type.channels, type.bits, first.channels, first.bits);
        error->place.record = builder->position;
        rf_row_fail_batch(row, error);
    }
    *(mixed_row *)rf_row_output(row, field->outputs) =
        (mixed_row){.key = builder->is_padding ? 0 : builder->key | 1};
    return RF_OK;
}

/* The rows that take part, and their pixels. */
typedef struct {
    const mixed_row *rows;
    size_t count; /* The last of these rows takes part. */
    uint8_t *pixels;
    size_t row_bytes;
    const rf_float_kernels *floats;
} row_ring;

enum { CHUNK = 1024 }; /* Values. Going round the rows a chunk at a time needs no spare image. */

static void mix_chunk(const row_ring *ring, size_t start, size_t count, float taken) {
    float buffers[2][CHUNK], *previous = buffers[0], *own = buffers[1];
    uint8_t *chunk = ring->pixels + start * ring->floats->bytes;
    ring->floats->widen(chunk + (ring->count - 1) * ring->row_bytes, count, previous);
    for (size_t row = 0; row < ring->count; row++, chunk += ring->row_bytes) {
        if (!ring->rows[row].key)
            continue;
        ring->floats->widen(chunk, count, own);
        for (size_t i = 0; taken < 1 && i < count; i++)
            previous[i] = previous[i] * taken + own[i] * (1 - taken);
        ring->floats->narrow(previous, count, chunk);
        float *spent = previous;
        previous = own;
        own = spent;
    }
}

/* Mixes the values from `start` to `end` of every image. */
static void mix_values(const row_ring *ring, size_t start, size_t end, double taken) {
    for (; start < end; start += CHUNK)
        mix_chunk(ring, start, RF_MIN(end - start, CHUNK), (float)taken);
}

/* About a random centre, and clipped to the image, as torchvision does it. */
static rf_span cut_side(rf_random *random, double share_of_area, int32_t length) {
    int32_t centre = (int32_t)rf_random_below(random, length);
    int32_t half = (int32_t)(0.5 * sqrt(share_of_area) * length), start = RF_MAX(centre - half, 0);
    return (rf_span){start, RF_MIN(centre + half, length) - start};
}

/* Returns the share of the image that was really cut. */
static double cut(const row_ring *ring, const rf_field *image, rf_random *random, double share) {
    const rf_format *format = &image->plan->format;
    rf_span across = cut_side(random, share, image->size.width);
    rf_span down = cut_side(random, share, image->size.height);
    size_t channels = image->plan->stored ? image->pixel_type.channels : format->channels.count;
    size_t planes = format->planar ? channels : 1;
    size_t pixel_values = channels / planes;
    for (size_t plane = 0; plane < planes; plane++) {
        for (int32_t y = down.start; y < rf_span_end(down); y++) {
            size_t left = (plane * image->size.height + y) * image->size.width + across.start;
            mix_values(ring, left * pixel_values, (left + across.length) * pixel_values, 1);
        }
    }
    return (double)across.length * down.length / (double)rf_area(image->size);
}

static const mix *choose(const rf_field *field, rf_random *random) {
    const mix *mixes = (const mix *)field->mixes.data;
    double drawn = rf_random_uniform(random, 0, 1);
    for (size_t i = 0; i < field->mixes.size / sizeof *mixes; i++)
        if (drawn < mixes[i].bound)
            return &mixes[i];
    return NULL;
}

static void mix_batch(const rf_recipe *recipe, const rf_field *field, rf_batch *batch,
                      size_t count) {
    mixed_row *rows = (mixed_row *)batch->outputs[field->outputs->number];
    while (count && !rows[count - 1].key)
        count--;
    if (!count)
        return;
    /* The draws come from the last sound row's key, and so differ by batch, rank and epoch. */
    rf_random random = {rows[count - 1].key};
    const mix *chosen = choose(field, &random);
    if (!chosen)
        return;
    const rf_field *image = &recipe->fields[field->follows];
    const rf_output *pixels = &image->outputs[RF_PIXELS];
    const row_ring ring = {rows, count, batch->outputs[pixels->number], pixels->row_bytes,
                           rf_best_float_kernels(image->plan->format.float_type)};
    double taken = rf_random_beta(&random, chosen->alpha);
    if (chosen->cuts)
        taken = cut(&ring, image, &random, taken);
    else
        mix_values(&ring, 0, ring.row_bytes / ring.floats->bytes, taken);
    for (size_t row = 0, partner = count - 1; row < count; row++) {
        if (rows[row].key) {
            rows[row].partner = (int64_t)partner;
            rows[row].taken = taken;
            partner = row;
        }
    }
}

const rf_field_kind rf_mix_field = {"mix", RF_NEEDS_IMAGE, lay_out, .render = enrol,
                                    .finish_batch = mix_batch};
