/* An op is one thing done to one image, with every random choice already made.
 *
 * Ops describe whole images, but compute only a rectangle of each: the part that reaches the
 * output. Rectangles are traced backwards from the output to the decoder, and so a crop costs
 * nothing and spares all the work before it. Each kind of op has its own file in this folder. */
#pragma once

#include "image/kernels/color.h"
#include "image/ops/warp.h"

typedef enum { RF_PAD_CONSTANT, RF_PAD_EDGE, RF_PAD_REFLECT, RF_PAD_SYMMETRIC } rf_pad_mode;

typedef struct {
    rf_pad_mode mode;
    uint8_t fill[RF_PIXEL_BYTES]; /* For RF_PAD_CONSTANT. */
} rf_border;

/* A place in an image, whose first pixel reaches from (0, 0) to (1, 1). */
typedef struct {
    double x, y;
} rf_point;

typedef struct rf_op {
    const struct rf_op_kind *kind;
    rf_size input_size, output_size;
    union {
        struct {
            int32_t left, top; /* Of the output within the input, so negative where it pads. */
            rf_border border;
        } crop;
        struct {
            rf_filter filter;
            rf_extent across, down; /* Of the input, if it was decoded at a reduced size. */
        } resize;
        struct {
            rf_adjustment adjustment;
            float amount;
        } color;
        rf_shift shift;
        rf_lookup_table *table;
        rf_factor sharpness;
        struct {
            rf_blur_taps across, down;
        } blur;
        rf_warp warp;
        struct {
            float gain[RF_PIXEL_BYTES], bias[RF_PIXEL_BYTES];
        } rescale;
        struct {
            const float *planes; /* One of the image's size for each channel of the output. */
            bool mirrored;
        } subtract;
        struct {
            rf_rect rect;
            float values[RF_PIXEL_BYTES]; /* For each channel, or on levels for each byte. */
            uint64_t noise_key;           /* Unless 0, it draws every value instead. */
        } erase;
    };
    rf_rect input_rect, output_rect; /* Set by tracing. */
    bool feeds_store; /* Also set by tracing. The output may then be a ring of one band. */
} rf_op;

/* The output as floats, in either layout. */
typedef struct {
    float *values;
    rf_size size;
    int32_t channels;
    size_t channel_stride, pixel_stride;
} rf_floats;

static inline float *rf_floats_row(rf_floats image, int32_t channel, int32_t y) {
    return image.values + channel * image.channel_stride +
           (size_t)y * image.size.width * image.pixel_stride;
}

typedef struct rf_op_kind {
    /* The input rect that the output rect needs. Never empty. */
    rf_rect (*trace)(const rf_op *op);

    /* How many consecutive input rows `run` looks at together; it awaits them itself. 0 when the
     * op changes nothing and need not run. Where this is NULL, `run` gets a complete image. */
    int32_t (*rows_at_once)(const rf_op *op);

    /* Turns `image` from the input rect into the output rect, in place or not. */
    rf_status (*run)(const rf_op *op, rf_image *image, rf_arena *scratch, rf_error *error);

    /* Where a point of the input lands in the output. NULL for an op that moves nothing.
     * Any other is repeated on images that follow, with the fill and filter that steps/follow.c
     * sets. */
    rf_point (*move)(const rf_op *op, rf_point point);

    bool keeps_input; /* Promises that `run` only reads the pixels that it is given. */

    /* In place of all the above, for an op whose results are not 8-bit levels. It changes the
     * output once that is stored, so no op on levels may follow it. */
    void (*run_on_floats)(const rf_op *op, rf_floats image);
} rf_op_kind;

extern const rf_op_kind rf_crop_op, rf_resize_op, rf_flip_x_op, rf_flip_y_op, rf_transpose_op,
    rf_color_op, rf_shift_rgb_op, rf_shift_hls_op, rf_lookup_op, rf_warp_op, rf_rescale_op,
    rf_subtract_op, rf_erase_floats_op, rf_erase_levels_op;
