#include "image/kernels/kernels.h"

#include "core/cpu.h"
#include "image/kernels/color_loops.h"

enum { HALF = 1 << (RF_WEIGHT_BITS - 1) };

/* Sums are gathered a block at a time, in loops that compilers vectorise for any CPU. */
enum { BLOCK_PIXELS = 64 };

static void store_levels(const int32_t *restrict sums, int32_t count, uint8_t *restrict out) {
    for (int32_t i = 0; i < count; i++) {
        int16_t level = (int16_t)((sums[i] + HALF) >> RF_WEIGHT_BITS);
        out[i] = (uint8_t)RF_MIN(RF_MAX(level, 0), 255);
    }
}

static void blend_rows(const uint8_t *const *rows, const int16_t *weights, int32_t count,
                       int32_t width, uint8_t *out) {
    for (int32_t x = 0; x < width; x += BLOCK_PIXELS) {
        int32_t levels = RF_MIN(BLOCK_PIXELS, width - x) * RF_PIXEL_BYTES;
        int32_t sums[BLOCK_PIXELS * RF_PIXEL_BYTES] = {0};
        for (int32_t tap = 0; tap < count; tap++) {
            const uint8_t *row = rows[tap] + x * RF_PIXEL_BYTES;
            for (int32_t i = 0; i < levels; i++)
                sums[i] += row[i] * weights[tap];
        }
        store_levels(sums, levels, out + x * RF_PIXEL_BYTES);
    }
}

static void blend_pixel(const uint8_t *row, const rf_taps *taps, int32_t x,
                        int32_t *restrict sums) {
    const uint8_t *pixel = row + taps->inputs[x].start * RF_PIXEL_BYTES;
    const int16_t *weights = taps->weights + (size_t)x * taps->width;
    for (int32_t tap = 0; tap < taps->inputs[x].length; tap++, pixel += RF_PIXEL_BYTES)
        for (int i = 0; i < RF_PIXEL_BYTES; i++)
            sums[i] += pixel[i] * weights[tap];
}

static void blend_columns(rf_rows rows, const rf_taps *taps, rf_rows out) {
    for (; rows.count--; rows.first += rows.stride, out.first += out.stride) {
        for (int32_t x = 0; x < taps->outputs; x += BLOCK_PIXELS) {
            int32_t pixels = RF_MIN(BLOCK_PIXELS, taps->outputs - x);
            int32_t sums[BLOCK_PIXELS * RF_PIXEL_BYTES] = {0};
            for (int32_t i = 0; i < pixels; i++)
                blend_pixel(rows.first, taps, x + i, sums + i * RF_PIXEL_BYTES);
            store_levels(sums, pixels * RF_PIXEL_BYTES, out.first + x * RF_PIXEL_BYTES);
        }
    }
}

static void reverse(uint8_t *row, int32_t width) {
    for (int32_t x = 0; x < width / 2; x++) {
        uint8_t *left = row + x * RF_PIXEL_BYTES, *right = row + (width - 1 - x) * RF_PIXEL_BYTES;
        uint32_t pixel = rf_load_u32(left);
        memcpy(left, right, RF_PIXEL_BYTES);
        memcpy(right, &pixel, RF_PIXEL_BYTES);
    }
}

static void interleave(const uint8_t *row, int32_t width, rf_channels channels, uint8_t *out) {
    for (int32_t i = 0; i < channels.count; i++) {
        const uint8_t *levels = row + channels.order[i];
        for (ptrdiff_t x = 0; x < width; x++)
            out[x * channels.count + i] = levels[x * RF_PIXEL_BYTES];
    }
}

static void separate(rf_rows rows, int32_t width, rf_channels channels, bool mirrored, uint8_t *out,
                     size_t plane_stride) {
    for (; rows.count--; rows.first += rows.stride, out += width) {
        for (int32_t i = 0; i < channels.count; i++) {
            const uint8_t *levels = rows.first + channels.order[i];
            for (ptrdiff_t x = 0; x < width; x++)
                out[i * plane_stride + (mirrored ? width - 1 - x : x)] = levels[x * RF_PIXEL_BYTES];
        }
    }
}

static void scale_levels(const uint8_t *levels, int32_t count, const rf_scale *scale, float *out) {
    for (ptrdiff_t at = 0; at < count; at += RF_SCALE_PERIOD)
        for (ptrdiff_t i = 0; i < RF_MIN(RF_SCALE_PERIOD, count - at); i++)
            out[at + i] =
                (float)(levels[at + i] * RF_LEVEL_PREFACTOR) * scale->gain[i] + scale->bias[i];
}

const rf_kernels rf_kernels_plain = {
    .blend_rows = blend_rows,
    .blend_columns = blend_columns,
    .reverse = reverse,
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
    .interleave = interleave,
    .separate = separate,
    .scale = scale_levels,
    .scale_plane = scale_plane_loop,
};

const rf_kernels *rf_best_kernels(void) {
#if defined(__x86_64__)
    if (rf_cpu_has(RF_CPU_AVX2))
        return rf_cpu_has(RF_CPU_AVX512) ? &rf_kernels_avx512 : &rf_kernels_avx2;
#elif defined(__aarch64__)
    if (rf_cpu_has(RF_CPU_NEON))
        return &rf_kernels_neon;
#endif
    return &rf_kernels_plain;
}
