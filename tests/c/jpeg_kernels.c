/* Each JPEG kernel against its plain twin, with no more room than kernels.h promises it. */
#include "core/cpu.h"
#include "image/codecs/jpeg/kernels.h"
#include "inputs.h"

enum { ROUNDS = 1000, MOST_PIXELS = 100, MOST_PAIRS = 5 };

static const rf_jpeg_kernels *const plain = &rf_jpeg_kernels_plain, *best;

static void check_unstuff(size_t size) {
    uint8_t *in = guarded(size), *expected = guarded(size), *actual = guarded(size);
    int32_t spacing = between(1, 40);
    for (size_t i = 0; i < size; i++) {
        if (i && in[i - 1] == 0xFF && between(0, 15))
            in[i] = 0;
        else if (!between(0, spacing))
            in[i] = 0xFF;
    }
    rf_unstuffed wanted = plain->unstuff(in, size, expected), got = best->unstuff(in, size, actual);
    REQUIRE(wanted.read == got.read && wanted.written == got.written);
    REQUIRE(memcmp(expected, actual, wanted.written) == 0);
}

/* Returns whether the blocks were within the limit. */
static bool check_idct(const rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                       int32_t halvings) {
    int32_t side = RF_BLOCK_SIDE >> halvings;
    static const rf_block_pair zeros[MOST_PAIRS];
    ptrdiff_t width = count * 2 * side, stride = width + between(0, 9);
    size_t size = (side - 1) * stride + width, bytes = count * sizeof *pairs;
    uint8_t *expected = guarded(size), *actual = guarded_copy(expected, size);
    rf_block_pair *used = guarded_copy(pairs, bytes);
    bool fits =
        plain->idct[halvings](guarded_copy(pairs, bytes), count, quantizers, expected, stride);
    REQUIRE(best->idct[halvings](used, count, quantizers, actual, stride) == fits);
    REQUIRE(!fits || (memcmp(expected, actual, size) == 0 && memcmp(used, zeros, bytes) == 0));
    free_guarded();
    return fits;
}

static void set_quantizer(rf_block_pair *quantizers, int32_t n, int32_t value) {
    for (int32_t block = 0; block < 2; block++)
        rf_block_at(quantizers, block)[RF_SLOT(n)] = (int16_t)value;
}

/* From empty to dense, and from faint to products that wrap. */
static bool check_random_blocks(int32_t count) {
    rf_block_pair pairs[MOST_PAIRS] = {0}, quantizers;
    int32_t most = (1 << between(0, 15)) - 1, corner = between(0, RF_BLOCK_SIDE - 1);
    for (int32_t n = 0; n < RF_BLOCK_AREA; n++)
        set_quantizer(&quantizers, n, between(1, 4));
    for (int32_t left = between(0, 1 << between(0, 8)); left; left--) {
        int32_t n = between(0, corner) * RF_BLOCK_SIDE + between(0, corner);
        rf_block_at(pairs, between(0, 2 * count - 1))[RF_SLOT(n)] = (int16_t)between(-most, most);
    }
    return check_idct(pairs, count, &quantizers, between(0, RF_MOST_HALVINGS));
}

/* Each side of the limit, and a sum or difference of rows 0 and 4 that would wrap back to 0. */
static void check_idct_limit(int32_t block, int32_t column, int32_t sign) {
    rf_block_pair pair = {0}, ones;
    for (int32_t n = 0; n < RF_BLOCK_AREA; n++)
        set_quantizer(&ones, n, 1);
    int16_t *top = rf_block_at(&pair, block) + RF_SLOT(column);
    *top = (int16_t)(sign * (RF_IDCT_LIMIT / 4 - 1));
    REQUIRE(check_idct(&pair, 1, &ones, 0));
    *top = (int16_t)(sign * RF_IDCT_LIMIT / 4);
    REQUIRE(!check_idct(&pair, 1, &ones, 0));
    *top = INT16_MAX;
    rf_block_at(&pair, block)[RF_SLOT(4 * RF_BLOCK_SIDE + column)] = (int16_t)(sign * INT16_MAX);
    REQUIRE(!check_idct(&pair, 1, &ones, 0));
}

static uint8_t *new_samples(int32_t count) {
    return (uint8_t *)guarded(1 + count + 2 * RF_COLOR_BATCH) + 1;
}

static void check_convert(rf_convert_row *twin, rf_convert_row *kernel, int32_t width,
                          int32_t chroma_width) {
    rf_sample_rows rows = {.luma = new_samples(width)};
    for (int32_t i = 0; i < 2; i++) {
        rows.near[i] = new_samples(chroma_width);
        rows.far[i] = new_samples(chroma_width);
        rows.bias[i] = (int16_t)between(4, 8);
    }
    size_t room = rf_round_up(width, RF_COLOR_BATCH) * RF_PIXEL_BYTES;
    uint8_t *expected = guarded(room), *actual = guarded(room);
    twin(&rows, width, expected);
    kernel(&rows, width, actual);
    REQUIRE(memcmp(expected, actual, width * RF_PIXEL_BYTES) == 0);
    free_guarded();
}

/* At the two levels of luma between which no share of chroma is clamped away. */
static void check_every_chroma(void) {
    enum { LEVELS = 256 };
    static uint8_t luma[2 * LEVELS], cb[2 * LEVELS], cr[2 * LEVELS];
    uint8_t expected[LEVELS * RF_PIXEL_BYTES], actual[sizeof expected];
    rf_sample_rows rows = {.luma = luma + 1, .near = {cb + 1, cr + 1}, .far = {cb + 1, cr + 1}};
    for (int32_t i = 0; i < LEVELS; i++)
        cb[i + 1] = (uint8_t)i;
    for (int32_t i = 0; i < 2 * LEVELS; i++) {
        memset(luma, i % 2 * 255, sizeof luma);
        memset(cr, i / 2, sizeof cr);
        plain->convert_full(&rows, LEVELS, expected);
        best->convert_full(&rows, LEVELS, actual);
        REQUIRE(memcmp(expected, actual, sizeof actual) == 0);
    }
}

static void check_best(void) {
    best = rf_best_jpeg_kernels();
#if defined(__aarch64__)
    REQUIRE(best == &rf_jpeg_kernels_neon);
#endif
    int32_t fitting = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int32_t width = between(1, MOST_PIXELS);
        check_unstuff(between(0, 200));
        fitting += check_random_blocks(between(1, MOST_PAIRS));
        check_convert(plain->convert_gray, best->convert_gray, width, 0);
        check_convert(plain->convert_full, best->convert_full, width, width);
        check_convert(plain->convert_half_height, best->convert_half_height, width, width);
        check_convert(plain->convert_half_width, best->convert_half_width, width, (width + 1) / 2);
    }
    REQUIRE(fitting > ROUNDS / 4 && fitting < ROUNDS);
    for (int32_t i = 0; i < 4 * RF_BLOCK_SIDE; i++)
        check_idct_limit(i % 2, i / 4, i & 2 ? 1 : -1);
    check_every_chroma();
    printf("jpeg_kernels: ok (%s)\n", best == plain ? "plain only" : "vector");
}

int main(void) {
    check_best();
    if (rf_cpu_has(RF_CPU_AVX512)) {
        rf_cpu_allow(~(unsigned)RF_CPU_AVX512);
        check_best();
    }
}
