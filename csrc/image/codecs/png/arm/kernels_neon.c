/* Unfilters along a diagonal, as x86/kernels_avx2.c explains. Two vectors hold four rows each. */
#include "image/codecs/png/kernels.h"

#if defined(__aarch64__)

#include <arm_neon.h>

#define INLINE static inline __attribute__((always_inline))

enum { LANES = 4, STEPS = 4, HALVES = RF_PNG_ROWS_AT_ONCE / LANES };

typedef struct {
    const uint8_t *in[LANES]; /* Each lane's pixel of step 0. */
    uint8x16_t uses_left, uses_up, is_average, is_paeth;
    uint8x16_t left, corner; /* The last step's result, and what was above it. */
} diagonal;

INLINE void transpose(uint8x16_t v[STEPS]) {
    uint32x4x2_t a = vzipq_u32(vreinterpretq_u32_u8(v[0]), vreinterpretq_u32_u8(v[2]));
    uint32x4x2_t b = vzipq_u32(vreinterpretq_u32_u8(v[1]), vreinterpretq_u32_u8(v[3]));
    for (int i = 0; i < 2; i++) {
        v[2 * i] = vreinterpretq_u8_u32(vzip1q_u32(a.val[i], b.val[i]));
        v[2 * i + 1] = vreinterpretq_u8_u32(vzip2q_u32(a.val[i], b.val[i]));
    }
}

INLINE uint8x16_t paeth(uint8x16_t left, uint8x16_t up, uint8x16_t corner) {
    uint8x16_t low = vminq_u8(left, up), high = vmaxq_u8(left, up);
    uint8x16_t over = vqsubq_u8(corner, low), under = vqsubq_u8(high, corner);
    uint8x16_t is_high = vcleq_u8(over, vqsubq_u8(under, over));
    uint8x16_t is_low = vcleq_u8(under, vqsubq_u8(over, under));
    return vbslq_u8(is_high, high, vbslq_u8(is_low, low, corner));
}

/* The last pixel of `above` is the one above the first lane's. */
INLINE uint8x16_t step(diagonal *d, uint8x16_t filtered, uint8x16_t above) {
    uint8x16_t up = vextq_u8(above, d->left, 12);
    uint8x16_t predicted = paeth(d->left & d->uses_left, up & d->uses_up, d->corner & d->is_paeth);
    d->corner = up;
    return d->left = filtered + vbslq_u8(d->is_average, vhaddq_u8(d->left, up), predicted);
}

INLINE void store_pixels(const rf_png_rows *rows, int row, int32_t t, uint8x16_t pixels,
                         bool at_edge) {
    ptrdiff_t x = t - row;
    if (row >= rows->count)
        return;
    if (!at_edge || (x >= 0 && x + STEPS <= rows->width)) {
        vst1q_u8(rows->out[row] + 4 * x, pixels);
        return;
    }
    uint8_t bytes[4 * STEPS];
    vst1q_u8(bytes, pixels);
    for (ptrdiff_t i = RF_MAX(-x, 0); i < RF_MIN(STEPS, rows->width - x); i++)
        memcpy(rows->out[row] + 4 * (x + i), bytes + 4 * i, 4);
}

/* Steps t to t + 3, with t < width + 7. Loads stay within 7 pixels before a row and 10 pixels and
 * 32 bytes after it, which the margin covers. */
INLINE void run_steps(const rf_png_rows *rows, diagonal d[HALVES], uint8x16_t take, int32_t t,
                      bool at_edge) {
    ptrdiff_t offset = (ptrdiff_t)t * rows->pixel_bytes;
    uint8x16_t v[HALVES][STEPS], opaque = vceqq_u8(take, vdupq_n_u8(RF_PNG_OPAQUE));
    for (int half = 0; half < HALVES; half++) {
        for (int lane = 0; lane < LANES; lane++) {
            const uint8_t *in = d[half].in[lane] + offset;
            v[half][lane] = rows->pixel_bytes > 4 ? vqtbl2q_u8(vld1q_u8_x2(in), take)
                                                  : vqtbl1q_u8(vld1q_u8(in), take);
        }
        transpose(v[half]);
    }
    for (int i = 0; i < STEPS; i++) {
        uint32_t first = rf_load_u32(rows->above + 4 * (size_t)(t + i));
        uint8x16_t above[HALVES] = {vreinterpretq_u8_u32(vdupq_n_u32(first)), d[0].left};
        for (int half = 0; half < HALVES; half++) {
            if (at_edge) /* A lane stays zero until its row starts. */
                v[half][i] &= vreinterpretq_u8_u32(
                    vcgeq_s32(vdupq_n_s32(t + i - half * LANES), (int32x4_t){0, 1, 2, 3}));
            v[half][i] = step(&d[half], v[half][i], above[half]) | opaque;
        }
    }
    for (int half = 0; half < HALVES; half++) {
        transpose(v[half]);
        for (int lane = 0; lane < LANES; lane++)
            store_pixels(rows, half * LANES + lane, t, v[half][lane], at_edge);
    }
}

INLINE uint8x16_t lanes_with(uint32x4_t filters, rf_png_filter filter) {
    return vreinterpretq_u8_u32(vceqq_u32(filters, vdupq_n_u32(filter)));
}

INLINE diagonal start_diagonal(const rf_png_rows *rows, int first_row) {
    diagonal d = {0};
    uint32x4_t filters = {0};
    for (int lane = 0, y = first_row; lane < LANES; lane++, y++) {
        const uint8_t *row = rows->filtered + RF_MIN(y, rows->count - 1) * rows->stride;
        filters[lane] = row[0];
        d.in[lane] = row + 1 - y * rows->pixel_bytes;
    }
    d.is_paeth = lanes_with(filters, RF_FILTER_PAETH);
    d.is_average = lanes_with(filters, RF_FILTER_AVERAGE);
    d.uses_left = lanes_with(filters, RF_FILTER_SUB) | d.is_paeth;
    d.uses_up = lanes_with(filters, RF_FILTER_UP) | d.is_paeth;
    return d;
}

static void unfilter(const rf_png_rows *given) {
    const rf_png_rows rows = *given; /* No store can change a copy. */
    diagonal d[HALVES] = {start_diagonal(&rows, 0), start_diagonal(&rows, LANES)};
    uint32x4_t starts = vmulq_n_u32((uint32x4_t){0, 1, 2, 3}, rows.pixel_bytes * 0x01010101);
    uint8x16_t take = vqaddq_u8(vreinterpretq_u8_u32(vdupq_n_u32(rf_load_u32(rows.take))),
                                vreinterpretq_u8_u32(starts));
    for (int32_t t = 0; t < rows.width + rows.count - 1; t += STEPS) {
        if (t >= RF_PNG_ROWS_AT_ONCE && t + STEPS <= rows.width)
            run_steps(&rows, d, take, t, false);
        else
            run_steps(&rows, d, take, t, true);
    }
}

const rf_png_kernels rf_png_kernels_neon = {rf_png_inflate_block_plain, unfilter};

#endif
