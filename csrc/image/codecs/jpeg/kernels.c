#include "image/codecs/jpeg/kernels.h"

#include <stdlib.h>

#include "core/cpu.h"
#include "image/codecs/jpeg/entropy_loops.h"

static rf_unstuffed unstuff(const uint8_t *in, size_t size, uint8_t *out) {
    rf_unstuffed done = {0};
    while (done.read < size) {
        uint8_t byte = in[done.read];
        if (byte == 0xFF && (done.read + 1 == size || in[done.read + 1]))
            break;
        out[done.written++] = byte;
        done.read += 1 + (byte == 0xFF);
    }
    return done;
}

static uint8_t to_level(int32_t value) {
    return (uint8_t)RF_MIN(RF_MAX(value, 0), 255);
}

static int32_t idct_output(const int32_t *frequencies, int32_t at, int32_t halvings) {
    int32_t sum = 0, row = RF_MIN(at, (RF_BLOCK_SIDE >> halvings) - 1 - at);
    for (int32_t i = 0; i < RF_BLOCK_SIDE; i++) {
        int32_t weight = halvings ? RF_REDUCED_WEIGHTS[halvings][row][i] : RF_IDCT_WEIGHTS[row][i];
        sum += frequencies[i] * (at != row && i % 2 ? -weight : weight);
    }
    return sum;
}

static bool idct_block(const int16_t *block, const int16_t *quantizers, int32_t halvings,
                       uint8_t *out, ptrdiff_t stride) {
    int32_t column[RF_BLOCK_SIDE], rows[RF_BLOCK_SIDE][RF_BLOCK_SIDE];
    int32_t side = RF_BLOCK_SIDE >> halvings;
    for (int32_t x = 0; x < RF_BLOCK_SIDE; x++) {
        for (int32_t y = 0; y < RF_BLOCK_SIDE; y++) {
            int32_t slot = RF_SLOT(y * RF_BLOCK_SIDE + x);
            column[y] = (int16_t)(block[slot] * quantizers[slot]);
            if (halvings && abs(column[y]) >= RF_IDCT_LIMIT)
                return false;
        }
        for (int32_t y = 0; y < side; y++) {
            int32_t sum = idct_output(column, y, halvings) >> halvings;
            rows[y][x] = (sum + RF_IDCT_FIRST_BIAS) >> RF_IDCT_FIRST_SHIFT;
            if (abs(rows[y][x]) >= RF_IDCT_LIMIT)
                return false;
        }
    }
    for (int32_t y = 0; y < side; y++) {
        for (int32_t x = 0; x < side; x++) {
            int32_t sum = idct_output(rows[y], x, halvings) >> halvings;
            out[y * stride + x] = to_level((sum + RF_IDCT_SECOND_BIAS) >> RF_IDCT_SECOND_SHIFT);
        }
    }
    return true;
}

static bool idct_pairs(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                       int32_t halvings, uint8_t *out, ptrdiff_t stride) {
    for (int32_t i = 0; i < 2 * count; i++, out += RF_BLOCK_SIDE >> halvings)
        if (!idct_block(rf_block_at(pairs, i), quantizers->at, halvings, out, stride))
            return false;
    memset(pairs, 0, count * sizeof *pairs);
    return true;
}

static bool idct(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers, uint8_t *out,
                 ptrdiff_t stride) {
    return idct_pairs(pairs, count, quantizers, 0, out, stride);
}

static bool idct_4x4(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                     uint8_t *out, ptrdiff_t stride) {
    return idct_pairs(pairs, count, quantizers, 1, out, stride);
}

static bool idct_2x2(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                     uint8_t *out, ptrdiff_t stride) {
    return idct_pairs(pairs, count, quantizers, 2, out, stride);
}

static void put_pixel(uint8_t *row, int32_t x, int32_t luma, int32_t cb, int32_t cr) {
    enum { HALF = 1 << 15 };
    uint8_t *pixel = row + x * RF_PIXEL_BYTES;
    cb -= 128, cr -= 128;
    pixel[0] = to_level(luma + ((RF_RED_PER_CR * cr + HALF) >> 16));
    pixel[1] = to_level(luma + ((RF_GREEN_PER_CB * cb + RF_GREEN_PER_CR * cr + HALF) >> 16));
    pixel[2] = to_level(luma + ((RF_BLUE_PER_CB * cb + HALF) >> 16));
    pixel[3] = 255;
}

static void convert_gray(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    for (int32_t x = 0; x < width; x++)
        put_pixel(out, x, rows->luma[x], 128, 128);
}

static void convert_full(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    for (int32_t x = 0; x < width; x++)
        put_pixel(out, x, rows->luma[x], rows->near[0][x], rows->near[1][x]);
}

static int32_t upsample(const rf_sample_rows *rows, int32_t chroma, int32_t x, bool half_width) {
    int32_t nearest = half_width ? x / 2 : x, next = half_width ? nearest + (x % 2 ? 1 : -1) : x;
    const uint8_t *near = rows->near[chroma], *far = rows->far[chroma];
    return (9 * near[nearest] + 3 * (near[next] + far[nearest]) + far[next] + rows->bias[x % 2]) >>
           4;
}

static void convert_half_height(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    for (int32_t x = 0; x < width; x++)
        put_pixel(out, x, rows->luma[x], upsample(rows, 0, x, false), upsample(rows, 1, x, false));
}

static void convert_half_width(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    for (int32_t x = 0; x < width; x++)
        put_pixel(out, x, rows->luma[x], upsample(rows, 0, x, true), upsample(rows, 1, x, true));
}

const rf_jpeg_kernels rf_jpeg_kernels_plain = {
    .unstuff = unstuff,
    .decode_mcus = decode_mcus_loop,
    .skip_mcus = skip_mcus_loop,
    .idct = {idct, idct_4x4, idct_2x2},
    .convert_gray = convert_gray,
    .convert_full = convert_full,
    .convert_half_height = convert_half_height,
    .convert_half_width = convert_half_width,
};

const rf_jpeg_kernels *rf_best_jpeg_kernels(void) {
#if defined(__x86_64__)
    if (rf_cpu_has(RF_CPU_AVX2))
        return rf_cpu_has(RF_CPU_AVX512) ? &rf_jpeg_kernels_avx512 : &rf_jpeg_kernels_avx2;
#elif defined(__aarch64__)
    if (rf_cpu_has(RF_CPU_NEON))
        return &rf_jpeg_kernels_neon;
#endif
    return &rf_jpeg_kernels_plain;
}
