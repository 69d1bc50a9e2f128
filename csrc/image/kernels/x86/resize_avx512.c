/* A resize that shrinks. vpdpwssd applies two taps to 16 levels, and adds them to their sums. */
#include "image/kernels/kernels.h"

#if defined(__x86_64__)
#include "image/kernels/x86/avx512.h"

enum {
    OUTPUTS = 4,     /* Of a row, whose sums fill a vector. */
    ROWS = 4,        /* Whose outputs fill a vector as bytes. */
    MOST_STRIDE = 4, /* Keeps a pair of taps for all those outputs within one vector of inputs. */
    MOST_PAIRS = 4,  /* Of taps, along a row. */
};

static AVX512_INLINE __m512i rounding(void) {
    return _mm512_set1_epi32(1 << (RF_WEIGHT_BITS - 1));
}

static AVX512_INLINE __m512i to_levels(const __m512i sums[4]) {
    __m512i levels[4];
    UNROLLED for (int i = 0; i < 4; i++) {
        levels[i] = _mm512_srai_epi32(sums[i], RF_WEIGHT_BITS);
    }
    return _mm512_packus_epi16(_mm512_packs_epi32(levels[0], levels[1]),
                               _mm512_packs_epi32(levels[2], levels[3]));
}

/* Even and odd levels have sums of their own. Parting them takes no shuffle, unlike widening. */
static AVX512_INLINE void blend_vector(const uint8_t *const *rows, const int16_t *weights,
                                       int32_t count, ptrdiff_t at, __mmask16 pixels,
                                       uint8_t *out) {
    __m512i sums[4] = {rounding(), rounding(), rounding(), rounding()};
    for (int32_t tap = 0; tap < count; tap += 2) {
        __m512i pair = _mm512_set1_epi32((int32_t)rf_load_u32((const uint8_t *)(weights + tap)));
        __m512i upper = _mm512_maskz_loadu_epi32(pixels, rows[tap] + at);
        __m512i lower = _mm512_maskz_loadu_epi32(pixels, rows[tap + 1] + at);
        __m512i both[] = {_mm512_unpacklo_epi16(upper, lower), _mm512_unpackhi_epi16(upper, lower)};
        UNROLLED for (int i = 0; i < 2; i++) {
            __m512i even = _mm512_and_si512(both[i], _mm512_set1_epi16(255));
            sums[i] = _mm512_dpwssd_epi32(sums[i], even, pair);
            sums[2 + i] = _mm512_dpwssd_epi32(sums[2 + i], _mm512_srli_epi16(both[i], 8), pair);
        }
    }
#define EVEN_THEN_ODD(i) i % 16 / 2 + i % 2 * 8
    _mm512_mask_storeu_epi32(out + at, pixels,
                             _mm512_shuffle_epi8(to_levels(sums), EACH_BYTE(EVEN_THEN_ODD)));
}

static AVX512_INLINE void blend_rows_of(const uint8_t *const *restrict rows,
                                        const int16_t *restrict weights, int32_t count,
                                        int32_t width, uint8_t *restrict out) {
    enum { PIXELS = VECTOR_BYTES / RF_PIXEL_BYTES };
    ptrdiff_t at = 0;
    for (; width >= PIXELS; width -= PIXELS, at += VECTOR_BYTES)
        blend_vector(rows, weights, count, at, 0xFFFF, out);
    if (width)
        blend_vector(rows, weights, count, at, (1 << width) - 1, out);
}

static AVX512 void blend_rows_avx512(const uint8_t *const *rows, const int16_t *weights,
                                     int32_t count, int32_t width, uint8_t *out) {
    if (count == 2)
        rf_kernels_avx2.blend_rows(rows, weights, count, width, out);
    else if (count == 4)
        blend_rows_of(rows, weights, 4, width, out);
    else
        blend_rows_of(rows, weights, count, width, out);
}

/* Each 128-bit lane is one output. Its weights and its order of bytes serve every row. */
static AVX512_INLINE void blend_columns_of(rf_rows rows, rf_taps taps, int32_t pairs, rf_rows out) {
#define START_OF_LANE(i) i / 16 * (int)sizeof(rf_span)
#define FIRST_PAIR_OF_LANE(i) i % 4 ? 0 : i / 16 * pairs
#define BYTE_OF_PAIR(i) i % 16 / 4 + i % 4 / 2 * RF_PIXEL_BYTES
#define BY_ROWS(i) i % 16 / 4 * 16 + i / 16 * 4 + i % 4
    for (ptrdiff_t x = 0; x < taps.outputs; x += OUTPUTS) {
        int32_t first = taps.inputs[x].start;
        /* Starts differ by less than 16, so their low bytes are enough. */
        __m512i starts = _mm512_permutexvar_epi8(EACH_BYTE(START_OF_LANE),
                                                 _mm512_maskz_loadu_epi64(0xF, taps.inputs + x));
        starts = _mm512_sub_epi8(starts, _mm512_set1_epi8((char)first));
        __m512i order = _mm512_add_epi8(_mm512_slli_epi16(starts, 2), EACH_BYTE(BYTE_OF_PAIR));
        __m512i all =
            _mm512_maskz_loadu_epi32((1 << OUTPUTS * pairs) - 1, taps.weights + 2 * x * pairs);
        __m512i weights[MOST_PAIRS];
        UNROLLED for (int32_t pair = 0; pair < pairs; pair++) {
            __m512i picks =
                _mm512_add_epi32(EACH_BYTE(FIRST_PAIR_OF_LANE), _mm512_set1_epi32(pair));
            weights[pair] = _mm512_permutexvar_epi32(picks, all);
        }
        const uint8_t *from = rows.first + first * RF_PIXEL_BYTES;
        uint8_t *to = out.first + x * RF_PIXEL_BYTES;
        for (int32_t y = 0; y < rows.count; y += ROWS) {
            __m512i sums[ROWS];
            UNROLLED for (int i = 0; i < ROWS; i++, from += rows.stride) {
                sums[i] = rounding();
                UNROLLED for (int32_t pair = 0; pair < pairs; pair++) {
                    __m512i pixels = _mm512_loadu_si512(from + 2 * pair * RF_PIXEL_BYTES);
                    sums[i] =
                        _mm512_dpwssd_epi32(sums[i], pick_widened(order, pixels), weights[pair]);
                }
            }
            __m512i levels = _mm512_permutexvar_epi8(EACH_BYTE(BY_ROWS), to_levels(sums));
            _mm_storeu_si128((__m128i *)to, _mm512_castsi512_si128(levels));
            _mm_storeu_si128((__m128i *)(to + out.stride), _mm512_extracti32x4_epi32(levels, 1));
            _mm_storeu_si128((__m128i *)(to + 2 * out.stride),
                             _mm512_extracti32x4_epi32(levels, 2));
            _mm_storeu_si128((__m128i *)(to + 3 * out.stride),
                             _mm512_extracti32x4_epi32(levels, 3));
            to += ROWS * out.stride;
        }
    }
}

static AVX512 void blend_columns_avx512(rf_rows rows, const rf_taps *taps, rf_rows out) {
    int32_t pairs = taps->width / 2;
    if (pairs < 2 || pairs > MOST_PAIRS || taps->stride > MOST_STRIDE || rows.count % ROWS)
        rf_kernels_avx2.blend_columns(rows, taps, out);
    else if (pairs == 2)
        blend_columns_of(rows, *taps, 2, out);
    else if (pairs == 3)
        blend_columns_of(rows, *taps, 3, out);
    else
        blend_columns_of(rows, *taps, MOST_PAIRS, out);
}

rf_kernels rf_kernels_avx512;

__attribute__((constructor)) static void fill_table(void) {
    rf_kernels_avx512 = rf_kernels_avx2;
    rf_kernels_avx512.blend_rows = blend_rows_avx512;
    rf_kernels_avx512.blend_columns = blend_columns_avx512;
}
#endif
