/* The inner loops. Each vector version gives exactly the results of its plain twin. */
#pragma once

#include "image/image.h"

enum {
    RF_WEIGHT_BITS = 14,  /* A weight is below 2 even for bicubic, so this fills an int16_t. */
    RF_TAPS_BATCH = 16,   /* Taps are padded to a multiple of this many outputs. */
    RF_SCALE_PERIOD = 24, /* A whole number both of vectors and of pixels of any output format. */
};

/* In floats, level * 3 * (1 / 765) equals level / 255 for every level; level * (1 / 255) does not.
 */
enum { RF_LEVEL_PREFACTOR = 3 };

/* How each output along one axis is made: a weighted sum of consecutive inputs. */
typedef struct {
    int32_t outputs;
    int32_t width;    /* Weights for each output. Even, since they are applied in pairs. */
    int32_t stride;   /* The most that the start of the inputs moves from an output to the next. */
    rf_span *inputs;  /* For each output. Weights past its length are zero. */
    int16_t *weights; /* Each output's add up to 1 << RF_WEIGHT_BITS. */
} rf_taps;

/* Level i of a row becomes level * RF_LEVEL_PREFACTOR * gain + bias, at i % RF_SCALE_PERIOD. */
typedef struct {
    float gain[RF_SCALE_PERIOD], bias[RF_SCALE_PERIOD];
} rf_scale;

/* Which bytes of a working pixel are output, in order. */
typedef struct {
    int32_t count; /* 1, 3 or 4. */
    uint8_t order[RF_PIXEL_BYTES];
} rf_channels;

/* What is added to red, green and blue, or to hue, lightness and saturation. */
typedef struct {
    int32_t by[3];
} rf_shift;

/* A factor to stretch by. Most also have a form in fixed point, whole + fraction / 65536, whose
 * products round down to just the levels that floats give. rf_prepare_factor looks for it. */
typedef struct {
    float value;
    bool has_fixed_point;
    int16_t whole, fraction;
} rf_factor;

/* The new level of each old level, for red, green and blue. A grey image takes red's. */
typedef struct {
    uint8_t levels[3][256];
} rf_lookup_table;

/* A level becomes (level & keep) ^ (level < threshold ? flip_below : flip_above).
 * Inverting, solarizing and posterizing all have this form. */
typedef struct {
    uint8_t keep, threshold, flip_below, flip_above;
} rf_bit_map;

/* The least and the greatest level of each byte of a pixel. */
typedef struct {
    uint8_t low[RF_PIXEL_BYTES], high[RF_PIXEL_BYTES];
} rf_extremes;

/* A blur works on lines, which are rows of 16-bit levels in fixed point. */
enum {
    RF_LINE_FRACTION_BITS = 6, /* The sum of two levels fits in an int16_t. */
    RF_BLUR_WEIGHT_BITS = 15,
    RF_BLUR_BATCH = 8,        /* Lines are read and written in whole batches of pixels. */
    RF_MAX_BLUR_RADIUS = 127, /* Keeps the rounding errors of a pass within one level. */
};

/* Weight i is for the two inputs at distance i. The middle input counts twice, at half its weight.
 */
typedef struct {
    const int16_t *weights;
    int32_t radius;
} rf_blur_taps;

/* A batch is never in cache, and the hardware loses track of a plane between bands. */
static inline void rf_prefetch_output(const void *written) {
    __builtin_prefetch((const void *)((uintptr_t)written + 2048), 1, 2);
}

typedef void rf_shift_kernel(uint8_t *row, int32_t width, rf_shift shift);

typedef struct {
    /* The sum of an even `count` of rows, by one output's weights. May run on for RF_ROW_SLACK
     * bytes. */
    void (*blend_rows)(const uint8_t *const *rows, const int16_t *weights, int32_t count,
                       int32_t width, uint8_t *out);

    /* Applies `taps` along each row. May read taps->width + RF_TAPS_BATCH pixels and RF_ROW_SLACK
     * bytes past a row, and write the padding outputs. */
    void (*blend_columns)(rf_rows rows, const rf_taps *taps, rf_rows out);

    void (*reverse)(uint8_t *row, int32_t width);

    int64_t (*sum_luma)(const uint8_t *row, int32_t width);

    /* Multiply each colour's distance from `gray`, and from its own luma. */
    void (*stretch)(uint8_t *row, int32_t width, int32_t gray, rf_factor factor);
    void (*saturate)(uint8_t *row, int32_t width, rf_factor factor);

    /* By `sixths` of a turn, in [0, 6]. */
    void (*rotate_hue)(uint8_t *row, int32_t width, float sixths);

    /* Sums are clamped, even hue's. HLS is OpenCV's in 8 bits, where a turn is 180. */
    rf_shift_kernel *shift_rgb, *shift_hls;

    void (*look_up)(uint8_t *row, int32_t width, const rf_lookup_table *table);
    void (*map_bits)(uint8_t *row, int32_t width, rf_bit_map map);
    void (*extend_extremes)(const uint8_t *row, int32_t width, rf_extremes *extremes);

    /* Multiplies each colour's distance from a mean of the 3 x 3 pixels about it. The three rows
     * start a pixel to the left of `out`, and end a pixel to its right. */
    void (*sharpen)(const uint8_t *const rows[3], int32_t width, rf_factor factor, uint8_t *out);

    /* The passes of a blur. `line` and `lines` point at the middle tap. `out` keeps its alpha. */
    void (*widen)(const uint8_t *row, int32_t width, int16_t *line);
    void (*blur_across)(const int16_t *line, rf_blur_taps taps, int32_t width, int16_t *out);
    void (*blur_down)(const int16_t *const *lines, rf_blur_taps taps, int32_t width, uint8_t *out);

    /* The output kernels write nothing beyond their results. */
    void (*interleave)(const uint8_t *row, int32_t width, rf_channels channels, uint8_t *out);
    void (*separate)(rf_rows rows, int32_t width, rf_channels channels, bool mirrored, uint8_t *out,
                     size_t plane_stride);
    void (*scale)(const uint8_t *levels, int32_t count, const rf_scale *scale, float *out);

    /* `separate` and `scale` in one pass, for one `byte` of each pixel. */
    void (*scale_plane)(const uint8_t *row, int32_t width, int32_t byte, float gain, float bias,
                        float *out);
} rf_kernels;

extern const rf_kernels rf_kernels_plain, rf_kernels_avx2, rf_kernels_neon;
extern rf_kernels rf_kernels_avx512; /* Filled in when the library is loaded. */

/* The fastest that this CPU runs. */
const rf_kernels *rf_best_kernels(void);
