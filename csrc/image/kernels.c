#include "image/kernels.h"

#include "core/cpu.h"

enum { HALF = 1 << (RF_WEIGHT_BITS - 1) };

static uint8_t to_level(int32_t sum) {
    return (uint8_t)RF_MIN(RF_MAX(sum, 0) >> RF_WEIGHT_BITS, 255);
}

/* In blocks of a fixed length, which compilers vectorise for any CPU. */
static void blend_rows(const uint8_t *const *rows, const int16_t *weights, int32_t count,
                       int32_t width, uint8_t *out) {
    for (int32_t at = 0; at < width * RF_PIXEL_BYTES; at += RF_ROW_SLACK) {
        int32_t sums[RF_ROW_SLACK] = {0};
        for (int32_t tap = 0; tap < count; tap++)
            for (int i = 0; i < RF_ROW_SLACK; i++)
                sums[i] += (rows[tap] + at)[i] * weights[tap];
        for (int i = 0; i < RF_ROW_SLACK; i++)
            (out + at)[i] = to_level(sums[i] + HALF);
    }
}

static void blend_columns(const uint8_t *const rows[2], const rf_taps *taps,
                          uint8_t *const out[2]) {
    for (int row = 0; row < 2; row++) {
        uint8_t *level = out[row];
        for (int32_t x = 0; x < taps->outputs; x++) {
            const uint8_t *pixel = rows[row] + taps->inputs[x].start * RF_PIXEL_BYTES;
            const int16_t *weights = taps->weights + (size_t)x * taps->width;
            int32_t sums[RF_PIXEL_BYTES] = {0};
            for (int32_t tap = 0; tap < taps->inputs[x].length; tap++, pixel += RF_PIXEL_BYTES)
                for (int i = 0; i < RF_PIXEL_BYTES; i++)
                    sums[i] += pixel[i] * weights[tap];
            for (int i = 0; i < RF_PIXEL_BYTES; i++)
                *level++ = to_level(sums[i] + HALF);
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

static void separate(const uint8_t *row, int32_t width, rf_channels channels, uint8_t *out,
                     size_t plane_stride) {
    for (int32_t i = 0; i < channels.count; i++, out += plane_stride) {
        const uint8_t *levels = row + channels.order[i];
        for (ptrdiff_t x = 0; x < width; x++)
            out[x] = levels[x * RF_PIXEL_BYTES];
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
    .interleave = interleave,
    .separate = separate,
    .scale = scale_levels,
};

const rf_kernels *rf_best_kernels(void) {
#if defined(__x86_64__)
    if (rf_cpu_has(RF_CPU_AVX2))
        return &rf_kernels_avx2;
#endif
    return &rf_kernels_plain;
}
