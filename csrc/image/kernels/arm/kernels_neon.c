/* Both passes of a resize rest on smlal, which adds one tap to the four sums of one pixel. */
#include "image/kernels/kernels.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#include "image/kernels/color_loops.h"

#define INLINE __attribute__((always_inline)) inline

enum { VECTOR_BYTES = 16, VECTOR_PIXELS = 4, VECTOR_FLOATS = 4 };

static INLINE int16x8_t widen(uint8x8_t levels) {
    return vreinterpretq_s16_u16(vmovl_u8(levels));
}

/* Rounds and clamps the sums of four pixels. */
static INLINE uint8x16_t to_levels(int32x4_t a, int32x4_t b, int32x4_t c, int32x4_t d) {
    int16x8_t low = vrshrn_high_n_s32(vrshrn_n_s32(a, RF_WEIGHT_BITS), b, RF_WEIGHT_BITS);
    int16x8_t high = vrshrn_high_n_s32(vrshrn_n_s32(c, RF_WEIGHT_BITS), d, RF_WEIGHT_BITS);
    return vqmovun_high_s16(vqmovun_s16(low), high);
}

static INLINE void blend_rows_of(const uint8_t *const *restrict rows,
                                 const int16_t *restrict weights, int32_t count, int32_t width,
                                 uint8_t *restrict out) {
    for (ptrdiff_t at = 0; at < width * RF_PIXEL_BYTES; at += VECTOR_BYTES) {
        int32x4_t a = vdupq_n_s32(0), b = a, c = a, d = a;
        for (int32_t tap = 0; tap < count; tap++) {
            uint8x16_t levels = vld1q_u8(rows[tap] + at);
            int16x8_t low = widen(vget_low_u8(levels)), high = widen(vget_high_u8(levels));
            a = vmlal_n_s16(a, vget_low_s16(low), weights[tap]);
            b = vmlal_high_n_s16(b, low, weights[tap]);
            c = vmlal_n_s16(c, vget_low_s16(high), weights[tap]);
            d = vmlal_high_n_s16(d, high, weights[tap]);
        }
        vst1q_u8(out + at, to_levels(a, b, c, d));
    }
}

/* Bilinear's usual counts are made constant, so that they unroll. */
static void blend_rows_neon(const uint8_t *const *rows, const int16_t *weights, int32_t count,
                            int32_t width, uint8_t *out) {
    if (count == 2)
        blend_rows_of(rows, weights, 2, width, out);
    else if (count == 4)
        blend_rows_of(rows, weights, 4, width, out);
    else
        blend_rows_of(rows, weights, count, width, out);
}

/* Adds a pair of taps, from `tap` on, to the sums of output `x`. */
static INLINE int32x4_t add_taps(int32x4_t sums, const uint8_t *row, rf_taps taps, ptrdiff_t x,
                                 ptrdiff_t tap) {
    const int16_t *weights = taps.weights + x * taps.width + tap;
    int16x8_t pixels = widen(vld1_u8(row + (taps.inputs[x].start + tap) * RF_PIXEL_BYTES));
    sums = vmlal_n_s16(sums, vget_low_s16(pixels), weights[0]);
    return vmlal_high_n_s16(sums, pixels, weights[1]);
}

/* A vector of outputs in both rows makes eight independent sums, to cover smlal's latency. */
static INLINE void blend_vector(const uint8_t *const rows[2], rf_taps taps, ptrdiff_t x,
                                uint8_t *const out[2]) {
    int32x4_t sums[2][VECTOR_PIXELS] = {0};
    for (ptrdiff_t tap = 0; tap < taps.width; tap += 2)
        for (int i = 0; i < VECTOR_PIXELS; i++)
            for (int row = 0; row < 2; row++)
                sums[row][i] = add_taps(sums[row][i], rows[row], taps, x + i, tap);
    for (int row = 0; row < 2; row++)
        vst1q_u8(out[row] + x * RF_PIXEL_BYTES,
                 to_levels(sums[row][0], sums[row][1], sums[row][2], sums[row][3]));
}

static void blend_columns_neon(rf_rows rows, const rf_taps *taps, rf_rows out) {
    for (int32_t y = 0; y < rows.count; y += 2) {
        int32_t next = RF_MIN(y + 1, rows.count - 1); /* An odd last row is made twice. */
        const uint8_t *from[] = {rows.first + y * rows.stride, rows.first + next * rows.stride};
        uint8_t *to[] = {out.first + y * out.stride, out.first + next * out.stride};
        for (ptrdiff_t x = 0; x < taps->outputs; x += VECTOR_PIXELS)
            blend_vector(from, *taps, x, to);
    }
}

static INLINE uint8x16_t backwards(uint8x16_t pixels) {
    uint32x4_t swapped = vrev64q_u32(vreinterpretq_u32_u8(pixels));
    return vreinterpretq_u8_u32(vextq_u32(swapped, swapped, 2));
}

static void reverse_neon(uint8_t *row, int32_t width) {
    for (; width >= 2 * VECTOR_PIXELS; width -= 2 * VECTOR_PIXELS, row += VECTOR_BYTES) {
        uint8_t *last = row + width * RF_PIXEL_BYTES - VECTOR_BYTES;
        uint8x16_t left = vld1q_u8(row), right = vld1q_u8(last);
        vst1q_u8(row, backwards(right));
        vst1q_u8(last, backwards(left));
    }
    rf_kernels_plain.reverse(row, width);
}

/* Output channel `i` of 16 pixels. */
static INLINE uint8x16_t pick(uint8x16x4_t pixels, rf_channels channels, int32_t i) {
    const uint8x16_t starts = {0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60};
    return vqtbl4q_u8(pixels, vaddq_u8(starts, vdupq_n_u8(channels.order[i])));
}

static void interleave_neon(const uint8_t *row, int32_t width, rf_channels channels, uint8_t *out) {
    for (; width >= VECTOR_BYTES; width -= VECTOR_BYTES) {
        uint8x16x4_t pixels = vld1q_u8_x4(row);
        uint8x16_t a = pick(pixels, channels, 0);
        if (channels.count == 1) {
            vst1q_u8(out, a);
        } else {
            uint8x16_t b = pick(pixels, channels, 1), c = pick(pixels, channels, 2);
            if (channels.count == 3)
                vst3q_u8(out, ((uint8x16x3_t){{a, b, c}}));
            else
                vst4q_u8(out, ((uint8x16x4_t){{a, b, c, pick(pixels, channels, 3)}}));
        }
        row += VECTOR_BYTES * RF_PIXEL_BYTES;
        out += VECTOR_BYTES * channels.count;
    }
    rf_kernels_plain.interleave(row, width, channels, out);
}

static void separate_neon(rf_rows rows, int32_t width, rf_channels channels, bool mirrored,
                          uint8_t *out, size_t plane_stride) {
    if (width < VECTOR_BYTES) {
        rf_kernels_plain.separate(rows, width, channels, mirrored, out, plane_stride);
        return;
    }
    const uint8x16_t forwards = {0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60};
    const uint8x16_t starts = mirrored ? vsubq_u8(vdupq_n_u8(60), forwards) : forwards;
    for (int32_t last = width - VECTOR_BYTES; rows.count--;
         rows.first += rows.stride, out += width) {
        for (int32_t next = 0; next < width; next += VECTOR_BYTES) {
            int32_t x = RF_MIN(next, last); /* The last block overlaps. */
            uint8x16x4_t pixels =
                vld1q_u8_x4(rows.first + (mirrored ? last - x : x) * RF_PIXEL_BYTES);
            for (int32_t i = 0; i < channels.count; i++)
                vst1q_u8(out + i * plane_stride + x,
                         vqtbl4q_u8(pixels, vaddq_u8(starts, vdupq_n_u8(channels.order[i]))));
        }
    }
}

/* Multiplies and adds apart: fused, it would round differently from its twin. */
static INLINE void scale_vector(uint16x4_t values, const rf_scale *scale, int i, float *out) {
    float32x4_t scaled = vmulq_f32(vcvtq_f32_u32(vmovl_u16(values)), vld1q_f32(scale->gain + i));
    vst1q_f32(out + i, vaddq_f32(scaled, vld1q_f32(scale->bias + i)));
}

static void scale_neon(const uint8_t *levels, int32_t count, const rf_scale *scale, float *out) {
    for (; count >= RF_SCALE_PERIOD; count -= RF_SCALE_PERIOD) {
        for (int i = 0; i < RF_SCALE_PERIOD; i += 2 * VECTOR_FLOATS) {
            uint16x8_t values = vmull_u8(vld1_u8(levels + i), vdup_n_u8(RF_LEVEL_PREFACTOR));
            scale_vector(vget_low_u16(values), scale, i, out);
            scale_vector(vget_high_u16(values), scale, i + VECTOR_FLOATS, out);
        }
        levels += RF_SCALE_PERIOD;
        out += RF_SCALE_PERIOD;
    }
    rf_kernels_plain.scale(levels, count, scale, out);
}

/* NEON is the compiler's baseline here, so the colour loops need no wrappers. */
const rf_kernels rf_kernels_neon = {
    .blend_rows = blend_rows_neon,
    .blend_columns = blend_columns_neon,
    .reverse = reverse_neon,
    .sum_luma = sum_luma_loop,
    .stretch = stretch_loop,
    .saturate = saturate_loop,
    .rotate_hue = rotate_hue_loop,
    .shift_rgb = shift_rgb_loop,
    .shift_hls = shift_hls_loop,
    .look_up = look_up_loop,
    .map_bits = map_bits_loop,
    .extend_extremes = extend_extremes_loop,
    .sharpen = sharpen_loop,
    .widen = widen_loop,
    .blur_across = blur_across_loop,
    .blur_down = blur_down_loop,
    .interleave = interleave_neon,
    .separate = separate_neon,
    .scale = scale_neon,
    .scale_plane = scale_plane_loop,
};
#endif
