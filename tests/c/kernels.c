/* Each pixel kernel against its plain twin, with no more room than kernels.h promises it. */
#include "core/cpu.h"
#include "image/kernels/color.h"
#include "image/kernels/taps.h"
#include "inputs.h"

enum { ROUNDS = 500, MOST_PIXELS = 150, MOST_ROWS = 12 };

static const rf_kernels *const plain = &rf_kernels_plain, *best;

static uint8_t *new_row(int32_t width) {
    return guarded(width * RF_PIXEL_BYTES + RF_ROW_SLACK);
}

static rf_rows new_rows(int32_t width) {
    int32_t count = between(1, RF_BAND_ROWS);
    return (rf_rows){new_row(count * width), width * RF_PIXEL_BYTES, count};
}

static rf_taps new_taps(int32_t from, int32_t to, rf_arena *scratch) {
    rf_resampling resampling = {.filter = between(RF_NEAREST, RF_AREA), .from = from, .to = to};
    rf_taps taps;
    rf_error error;
    REQUIRE(rf_taps_new(&taps, resampling, (rf_span){0, to}, scratch, &error) == RF_OK);
    size_t padded = rf_round_up(to, RF_TAPS_BATCH);
    taps.inputs = guarded_copy(taps.inputs, padded * sizeof *taps.inputs);
    taps.weights = guarded_copy(taps.weights, padded * taps.width * sizeof *taps.weights);
    return taps;
}

static void check_blend_rows(int32_t width, rf_arena *scratch) {
    rf_taps taps = new_taps(between(1, MOST_ROWS), between(1, MOST_ROWS), scratch);
    const int16_t *weights = taps.weights + between(0, taps.outputs - 1) * taps.width;
    const uint8_t *rows[MOST_ROWS];
    for (int32_t i = 0; i < taps.width; i++)
        rows[i] = new_row(width);
    uint8_t *expected = new_row(width), *actual = new_row(width);
    plain->blend_rows(rows, weights, taps.width, width, expected);
    best->blend_rows(rows, weights, taps.width, width, actual);
    REQUIRE(memcmp(expected, actual, width * RF_PIXEL_BYTES) == 0);
}

static void check_blend_columns(int32_t width, rf_arena *scratch) {
    rf_taps taps = new_taps(width, between(1, MOST_PIXELS), scratch);
    rf_rows rows = new_rows(width + taps.width + RF_TAPS_BATCH);
    ptrdiff_t stride = rf_round_up(taps.outputs, RF_TAPS_BATCH) * RF_PIXEL_BYTES;
    uint8_t *expected = guarded(rows.count * stride), *actual = guarded(rows.count * stride);
    plain->blend_columns(rows, &taps, (rf_rows){expected, stride, rows.count});
    best->blend_columns(rows, &taps, (rf_rows){actual, stride, rows.count});
    for (ptrdiff_t at = 0; at < rows.count * stride; at += stride)
        REQUIRE(memcmp(expected + at, actual + at, taps.outputs * RF_PIXEL_BYTES) == 0);
}

#define CHECK_IN_PLACE(kernel, ...)                                                                \
    do {                                                                                           \
        size_t size = width * RF_PIXEL_BYTES + RF_ROW_SLACK;                                       \
        uint8_t *expected = guarded(size), *actual = guarded_copy(expected, size);                 \
        plain->kernel(expected, __VA_ARGS__);                                                      \
        best->kernel(actual, __VA_ARGS__);                                                         \
        REQUIRE(memcmp(expected, actual, size) == 0);                                              \
    } while (0)

/* Round decimals often have no form in fixed point, and nearly all other factors have one. */
static rf_factor new_factor(void) {
    return rf_prepare_factor(between(0, 1) ? uniform(0, 3) : between(0, 300) / 100.0f);
}

/* Every level about every pivot. */
static void check_fixed_point(rf_factor factor) {
    for (int32_t gray = 0; gray < 256; gray++) {
        uint8_t expected[256 * RF_PIXEL_BYTES + RF_ROW_SLACK], actual[sizeof expected];
        for (size_t i = 0; i < sizeof expected; i++)
            expected[i] = actual[i] = (uint8_t)(i / RF_PIXEL_BYTES);
        plain->stretch(expected, 256, gray, factor);
        best->stretch(actual, 256, gray, factor);
        REQUIRE(memcmp(expected, actual, sizeof actual) == 0);
    }
}

static void check_adjustments(int32_t width) {
    int32_t gray = between(0, 255);
    rf_factor factor = new_factor();
    float sixths = uniform(0, 6);
    rf_shift shift = {{between(-255, 255), between(-255, 255), between(-255, 255)}};
    CHECK_IN_PLACE(reverse, width);
    CHECK_IN_PLACE(stretch, width, gray, factor);
    CHECK_IN_PLACE(saturate, width, factor);
    CHECK_IN_PLACE(saturate, width, (rf_factor){0});
    CHECK_IN_PLACE(rotate_hue, width, sixths);
    CHECK_IN_PLACE(shift_rgb, width, shift);
    CHECK_IN_PLACE(shift_hls, width, shift);
    const uint8_t *row = new_row(width);
    REQUIRE(plain->sum_luma(row, width) == best->sum_luma(row, width));
}

static void check_lookups(int32_t width) {
    const rf_lookup_table *table = guarded(sizeof *table);
    rf_bit_map map = {between(0, 255), between(0, 255), between(0, 255), between(0, 255)};
    CHECK_IN_PLACE(look_up, width, table);
    CHECK_IN_PLACE(map_bits, width, map);
    const uint8_t *row = new_row(width);
    rf_extremes *expected = guarded(sizeof *expected);
    rf_extremes *actual = guarded_copy(expected, sizeof *actual);
    plain->extend_extremes(row, width, expected);
    best->extend_extremes(row, width, actual);
    REQUIRE(memcmp(expected, actual, sizeof *actual) == 0);
}

static void check_scale_plane(int32_t width) {
    const uint8_t *row = new_row(width);
    int32_t byte = between(0, RF_PIXEL_BYTES - 1);
    float gain = uniform(-1, 1), bias = uniform(-3, 3);
    float *expected = guarded(width * sizeof(float)), *actual = guarded(width * sizeof(float));
    plain->scale_plane(row, width, byte, gain, bias, expected);
    best->scale_plane(row, width, byte, gain, bias, actual);
    REQUIRE(memcmp(expected, actual, width * sizeof(float)) == 0);
}

static void check_sharpen(int32_t width) {
    const uint8_t *rows[] = {new_row(width + 2), new_row(width + 2), new_row(width + 2)};
    rf_factor factor = new_factor();
    size_t size = width * RF_PIXEL_BYTES;
    uint8_t *expected = guarded(size), *actual = guarded(size);
    plain->sharpen(rows, width, factor, expected);
    best->sharpen(rows, width, factor, actual);
    REQUIRE(memcmp(expected, actual, size) == 0);
}

static int16_t *new_line(int32_t width, int32_t margins) {
    return guarded((rf_round_up(width, RF_BLUR_BATCH) + margins) * RF_PIXEL_BYTES *
                   sizeof(int16_t));
}

static void check_blur(int32_t width) {
    enum { MOST_RADIUS = 6 };
    int16_t weights[MOST_RADIUS + 1];
    rf_blur_taps taps = {weights, between(0, MOST_RADIUS)};
    for (int32_t i = 0; i <= taps.radius; i++)
        weights[i] = between(0, (1 << (RF_BLUR_WEIGHT_BITS - 1)) / (taps.radius + 1));
    size_t line_bytes = width * RF_PIXEL_BYTES * sizeof(int16_t);

    const uint8_t *row = new_row(width);
    int16_t *expected = new_line(width, 0), *actual = new_line(width, 0);
    plain->widen(row, width, expected);
    best->widen(row, width, actual);
    REQUIRE(memcmp(expected, actual, line_bytes) == 0);

    const int16_t *line = new_line(width, 2 * taps.radius) + taps.radius * RF_PIXEL_BYTES;
    plain->blur_across(line, taps, width, expected);
    best->blur_across(line, taps, width, actual);
    REQUIRE(memcmp(expected, actual, line_bytes) == 0);

    const int16_t *lines[2 * MOST_RADIUS + 1];
    for (int32_t i = 0; i <= 2 * taps.radius; i++)
        lines[i] = new_line(width, 0);
    size_t size = width * RF_PIXEL_BYTES + RF_ROW_SLACK;
    uint8_t *expected_row = guarded(size), *actual_row = guarded_copy(expected_row, size);
    plain->blur_down(lines + taps.radius, taps, width, expected_row);
    best->blur_down(lines + taps.radius, taps, width, actual_row);
    REQUIRE(memcmp(expected_row, actual_row, size) == 0);
}

static void check_layouts(int32_t width, int32_t count) {
    rf_channels channels = {.count = count};
    for (int32_t i = 0; i < count; i++)
        channels.order[i] = between(0, RF_PIXEL_BYTES - 1);
    const uint8_t *row = new_row(width);
    size_t size = width * count;
    uint8_t *expected = guarded(size), *actual = guarded(size);
    plain->interleave(row, width, channels, expected);
    best->interleave(row, width, channels, actual);
    REQUIRE(memcmp(expected, actual, size) == 0);

    rf_rows rows = new_rows(width);
    bool mirrored = between(0, 1);
    size_t stride = rows.count * width + between(0, 9);
    size = (count - 1) * stride + rows.count * width;
    expected = guarded(size);
    actual = guarded_copy(expected, size);
    plain->separate(rows, width, channels, mirrored, expected, stride);
    best->separate(rows, width, channels, mirrored, actual, stride);
    REQUIRE(memcmp(expected, actual, size) == 0);
}

static void check_scale(int32_t count) {
    rf_scale scale;
    for (int i = 0; i < RF_SCALE_PERIOD; i++) {
        scale.gain[i] = uniform(0, 0.01);
        scale.bias[i] = uniform(-3, 3);
    }
    const uint8_t *levels = guarded(count);
    size_t size = count * sizeof(float);
    float *expected = guarded(size), *actual = guarded(size);
    plain->scale(levels, count, &scale, expected);
    best->scale(levels, count, &scale, actual);
    REQUIRE(memcmp(expected, actual, size) == 0);
}

static void check_best(void) {
    best = rf_best_kernels();
    for (int round = 0; round < ROUNDS; round++) {
        int32_t width = between(1, MOST_PIXELS);
        rf_arena scratch = {0};
        check_blend_rows(width, &scratch);
        check_blend_columns(width, &scratch);
        check_adjustments(width);
        free_guarded();
        check_fixed_point(new_factor());
        check_lookups(width);
        check_sharpen(width);
        check_scale_plane(width);
        check_blur(width);
        free_guarded();
        check_layouts(width, 1);
        check_layouts(width, 3);
        check_layouts(width, 4);
        check_scale(width);
        rf_arena_release(&scratch);
        free_guarded();
    }
    printf("kernels: ok (%s)\n", best == plain ? "plain only" : "vector");
}

int main(void) {
    check_best();
    if (rf_cpu_has(RF_CPU_AVX512)) {
        rf_cpu_allow(~(unsigned)RF_CPU_AVX512);
        check_best();
    }
}
