/* The JPEG decoder's inner loops. Each vector version gives exactly the results of its plain twin,
 * and those are libjpeg-turbo's. */
#pragma once

#include "image/codecs/jpeg/scan.h"
#include "image/image.h"

enum {
    RF_COLOR_BATCH = 16, /* Rows are converted up to the next multiple of this many pixels. */

    /* The IDCT's fixed point. */
    RF_IDCT_BITS = 13,
    RF_IDCT_FIRST_SHIFT = RF_IDCT_BITS - 2,
    RF_IDCT_SECOND_SHIFT = RF_IDCT_BITS + 2 + 3,
    RF_IDCT_FIRST_BIAS = 1 << (RF_IDCT_FIRST_SHIFT - 1),
    RF_IDCT_SECOND_BIAS = (2 * 128 + 1) << (RF_IDCT_SECOND_SHIFT - 1), /* Also centres on 128. */

    /* Pictures give up to 4,096 after the first pass. Below this, libjpeg-turbo's 16-bit sums
     * overflow in neither pass, so its results are those of exact arithmetic. */
    RF_IDCT_LIMIT = 1 << 13,

    /* YCbCr to RGB, in 16 bits. */
    RF_RED_PER_CR = 91881,
    RF_GREEN_PER_CB = -22554,
    RF_GREEN_PER_CR = -46802,
    RF_BLUE_PER_CB = 116130,
};

/* The weight of each frequency in outputs 0 to 3. Outputs 7 to 4 negate the odd frequencies.
 * This is libjpeg's accurate IDCT multiplied out, which keeps the rounding of its constants.
 * A row's magnitudes add up to less than 1 << 16, so sums over int16_t inputs fit an int32_t. */
static const int16_t RF_IDCT_WEIGHTS[4][RF_BLOCK_SIDE] = {
    {8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260},
    {8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436},
    {8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633},
    {8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363},
};

/* The same for libjpeg's IDCTs to 4 and to 2 samples a side, whose shifts are 1 and 2 longer. */
static const int32_t RF_REDUCED_WEIGHTS[RF_MOST_HALVINGS + 1][2][RF_BLOCK_SIDE] = {
    [1] = {{16384, 20995, 15137, 7373, 0, -4926, -6270, -4176},
           {16384, 8697, -15137, -17799, 0, 11893, 6270, -1730}},
    [2] = {{32768, 29692, 0, -10426, 0, 6967, 0, -5906}},
};

typedef struct {
    size_t read, written;
} rf_unstuffed;

/* The samples that one row of pixels is made from. Each row may be read from one sample before
 * its start to 2 * RF_COLOR_BATCH past its end. */
typedef struct {
    const uint8_t *luma;
    const uint8_t *near[2], *far[2]; /* Cb and Cr: the nearest row, and the next nearest. */
    int16_t bias[2];                 /* For rounding, in sixteenths, at even and odd pixels. */
} rf_sample_rows;

typedef void rf_convert_row(const rf_sample_rows *rows, int32_t width, uint8_t *out);

/* Turns `count` pairs into rows of samples, and zeroes them. Products with `quantizers` wrap at 16
 * bits, as in libjpeg-turbo. False when a first pass reaches RF_IDCT_LIMIT. A reduced IDCT has
 * larger weights, and so gives up on a product that reaches the limit too. */
typedef bool rf_idct(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                     uint8_t *out, ptrdiff_t stride);

typedef struct rf_jpeg_kernels {
    /* Copies up to `size` bytes, dropping the zero after each 0xFF, and stops before an 0xFF that
     * has none. May write all `size` bytes of `out`. */
    rf_unstuffed (*unstuff)(const uint8_t *in, size_t size, uint8_t *out);

    /* Both read up to `most` MCUs, while scan->safe allows, and return how many: 0 for a bad
     * code. `first` is how many of the run have been decoded already. */
    int32_t (*decode_mcus)(rf_scan *scan, int32_t first, int32_t most);
    int32_t (*skip_mcus)(rf_scan *scan, int32_t most);

    rf_idct *idct[RF_MOST_HALVINGS + 1]; /* By how often it halves a block's side. */

    /* From luma alone; with the `near` chroma as it is; and with chroma that is weighted 3 to 1
     * by nearness, down only or down and across. */
    rf_convert_row *convert_gray, *convert_full, *convert_half_height, *convert_half_width;
} rf_jpeg_kernels;

extern const rf_jpeg_kernels rf_jpeg_kernels_plain, rf_jpeg_kernels_avx2, rf_jpeg_kernels_neon;
extern rf_jpeg_kernels rf_jpeg_kernels_avx512; /* Filled in when the library is loaded. */

/* The fastest that this CPU runs. */
const rf_jpeg_kernels *rf_best_jpeg_kernels(void);
