/* The IDCT and colour kernels of kernels_avx2.c, which explains them, at twice the width. */
#include "image/codecs/jpeg/kernels.h"

#if defined(__x86_64__)
#include "image/kernels/x86/avx512.h"

static AVX512_INLINE __m512i repeat_couple(int32_t first, int32_t second) {
    return _mm512_set1_epi32((int32_t)((uint16_t)first | (uint32_t)second << 16));
}

static AVX512_INLINE __m512i weights_of(int output, int first, int second) {
    return repeat_couple(RF_IDCT_WEIGHTS[output][first], RF_IDCT_WEIGHTS[output][second]);
}

/* Leaves the outputs to be shifted. */
static AVX512_INLINE void idct_pass(const __m512i in[4], int32_t bias, __m512i out[8]) {
    UNROLLED for (int i = 0; i < 2; i++) {
        __m512i flat = _mm512_dpwssd_epi32(_mm512_set1_epi32(bias), in[0], weights_of(i, 0, 4));
        __m512i curved = _mm512_madd_epi16(in[1], weights_of(i, 2, 6));
        UNROLLED for (int mirrored = 0; mirrored < 2; mirrored++) {
            int at = mirrored ? 3 - i : i;
            __m512i even =
                mirrored ? _mm512_sub_epi32(flat, curved) : _mm512_add_epi32(flat, curved);
            __m512i odd = _mm512_dpwssd_epi32(_mm512_madd_epi16(in[2], weights_of(at, 1, 3)), in[3],
                                              weights_of(at, 5, 7));
            out[at] = _mm512_add_epi32(even, odd);
            out[7 - at] = _mm512_sub_epi32(even, odd);
        }
    }
}

static AVX512_INLINE void transpose(const __m512i in[4], __m512i out[4]) {
    __m512i a = _mm512_unpacklo_epi32(in[0], in[1]), b = _mm512_unpacklo_epi32(in[2], in[3]);
    __m512i c = _mm512_unpackhi_epi32(in[0], in[1]), d = _mm512_unpackhi_epi32(in[2], in[3]);
    out[0] = _mm512_unpacklo_epi64(a, b), out[1] = _mm512_unpackhi_epi64(a, b);
    out[2] = _mm512_unpacklo_epi64(c, d), out[3] = _mm512_unpackhi_epi64(c, d);
}

/* Two columns' sums, shifted, as neighbouring 16-bit values. */
static AVX512_INLINE __m512i join_columns(const __m512i columns[2]) {
#define HIGH_HALF(i) i % 16 | 2
    __m512i both =
        _mm512_mask_shuffle_epi8(columns[1], 0x3333333333333333, columns[0], EACH_BYTE(HIGH_HALF));
    return _mm512_srai_epi16(both, RF_IDCT_SECOND_SHIFT - 16);
}

/* Four rows of four blocks. */
static AVX512_INLINE void store_samples(const __m512i columns[8], uint8_t *out, ptrdiff_t stride) {
    __m512i left = _mm512_packus_epi16(join_columns(columns), join_columns(columns + 2));
    __m512i right = _mm512_packus_epi16(join_columns(columns + 4), join_columns(columns + 6));
#define TWO_ROWS(i) i % 8 / 4 * VECTOR_BYTES + i % 32 / 8 * 16 + i % 4 / 2 * 8 + i / 32 * 2 + i % 2
    UNROLLED for (int y = 0; y < 4; y += 2, out += 2 * stride) {
        __m512i order = _mm512_add_epi8(EACH_BYTE(TWO_ROWS), _mm512_set1_epi8(2 * y));
        __m512i rows = _mm512_permutex2var_epi8(left, order, right);
        _mm256_storeu_si256((__m256i *)out, _mm512_castsi512_si256(rows));
        _mm256_storeu_si256((__m256i *)(out + stride), _mm512_extracti64x4_epi64(rows, 1));
    }
}

static AVX512_INLINE __m256i load_half(const void *at) {
    return _mm256_loadu_si256(at);
}

static AVX512 bool idct_avx512(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                               uint8_t *out, ptrdiff_t stride) {
    __m512i magnitudes = _mm512_setzero_si512();
    for (; count >= 2; count -= 2, pairs += 2, out += 4 * RF_BLOCK_SIDE) {
        __m512i couples[4], halves[2][8], rows[8], columns[8];
        UNROLLED for (int half = 0; half < 2; half++) {
            UNROLLED for (int i = 0; i < 4; i++) {
                int at = (half * 4 + i) * 2 * RF_LANE_COEFFICIENTS;
                __m512i both =
                    _mm512_inserti64x4(_mm512_castsi256_si512(load_half(pairs[0].at + at)),
                                       load_half(pairs[1].at + at), 1);
                couples[i] = _mm512_mullo_epi16(
                    both, _mm512_broadcast_i64x4(load_half(quantizers->at + at)));
            }
            idct_pass(couples, RF_IDCT_FIRST_BIAS, halves[half]);
        }
        UNROLLED for (size_t at = 0; at < 2 * sizeof *pairs; at += VECTOR_BYTES) {
            _mm512_storeu_si512((uint8_t *)pairs + at, _mm512_setzero_si512());
        }
        UNROLLED for (int y = 0; y < RF_BLOCK_SIDE; y++) {
            rows[y] = _mm512_packs_epi32(_mm512_srai_epi32(halves[0][y], RF_IDCT_FIRST_SHIFT),
                                         _mm512_srai_epi32(halves[1][y], RF_IDCT_FIRST_SHIFT));
            magnitudes = _mm512_or_si512(magnitudes, _mm512_abs_epi16(rows[y]));
        }
        UNROLLED for (int y = 0; y < RF_BLOCK_SIDE; y += 4) {
            transpose(rows + y, couples);
            idct_pass(couples, RF_IDCT_SECOND_BIAS, columns);
            store_samples(columns, out + y * stride, stride);
        }
    }
    return !_mm512_test_epi16_mask(magnitudes, _mm512_set1_epi16(-RF_IDCT_LIMIT)) &&
           (!count || rf_jpeg_kernels_avx2.idct[0](pairs, count, quantizers, out, stride));
}

/* The pixel of which byte i is part, in the order that unpacking within lanes undoes. */
#define PIXEL(i) (i / 16 * 4 + i % 8 / 2 + i % 16 / 8 * 16)
#define NEAREST_AND_NEXT(i) i % 2 ? PIXEL(i) / 2 + PIXEL(i) % 2 * 2 : 1 + PIXEL(i) / 2

static AVX512_INLINE __m512i widen(const uint8_t *samples) {
    return pick_widened(EACH_BYTE(PIXEL), _mm512_castsi256_si512(load_half(samples)));
}

static AVX512_INLINE __m512i upsample(const uint8_t *before, int16_t weights) {
    __m512i samples = _mm512_castsi256_si512(load_half(before));
    return _mm512_maddubs_epi16(_mm512_permutexvar_epi8(EACH_BYTE(NEAREST_AND_NEXT), samples),
                                _mm512_set1_epi16(weights));
}

static AVX512_INLINE __m512i chroma_at(const rf_sample_rows *rows, int chroma, ptrdiff_t x,
                                       bool half_width) {
    if (!half_width)
        return _mm512_sub_epi16(widen(rows->near[chroma] + x), _mm512_set1_epi16(128));
    __m512i sum = _mm512_add_epi16(upsample(rows->near[chroma] + x / 2 - 1, 9 | 3 << 8),
                                   upsample(rows->far[chroma] + x / 2 - 1, 3 | 1 << 8));
    __m512i bias = repeat_couple(rows->bias[0] - 128 * 16, rows->bias[1] - 128 * 16);
    return _mm512_srai_epi16(_mm512_add_epi16(sum, bias), 4);
}

static AVX512_INLINE __m512i add_chroma(__m512i luma, __m512i chroma, int32_t factor) {
    __m512i fraction = _mm512_set1_epi16((int16_t)((factor - (1 << 16) + 1) / 2));
    return _mm512_add_epi16(_mm512_add_epi16(luma, chroma), _mm512_mulhrs_epi16(chroma, fraction));
}

static AVX512_INLINE __m512i green_plus_cr(__m512i cb_cr) {
    __m512i factors = repeat_couple(RF_GREEN_PER_CB, RF_GREEN_PER_CR + 65536);
    return _mm512_srai_epi32(_mm512_dpwssd_epi32(_mm512_set1_epi32(1 << 15), cb_cr, factors), 16);
}

static AVX512_INLINE void convert(rf_sample_rows rows, int32_t width, uint8_t *out,
                                  bool half_width) {
    for (ptrdiff_t x = 0; x < width; x += 2 * RF_COLOR_BATCH, out += 2 * VECTOR_BYTES) {
        __m512i luma = widen(rows.luma + x);
        __m512i cb = chroma_at(&rows, 0, x, half_width), cr = chroma_at(&rows, 1, x, half_width);
        __m512i green = _mm512_packs_epi32(green_plus_cr(_mm512_unpacklo_epi16(cb, cr)),
                                           green_plus_cr(_mm512_unpackhi_epi16(cb, cr)));
        __m512i rb = _mm512_packus_epi16(add_chroma(luma, cr, RF_RED_PER_CR),
                                         add_chroma(luma, cb, RF_BLUE_PER_CB));
        __m512i ga = _mm512_packus_epi16(_mm512_add_epi16(_mm512_sub_epi16(luma, cr), green),
                                         _mm512_set1_epi16(255));
        __m512i rg = _mm512_unpacklo_epi8(rb, ga), ba = _mm512_unpackhi_epi8(rb, ga);
        _mm512_storeu_si512(out, _mm512_unpacklo_epi16(rg, ba));
        if (x + RF_COLOR_BATCH < width)
            _mm512_storeu_si512(out + VECTOR_BYTES, _mm512_unpackhi_epi16(rg, ba));
    }
}

static AVX512 void convert_full_avx512(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    convert(*rows, width, out, false);
}

static AVX512 void convert_half_width_avx512(const rf_sample_rows *rows, int32_t width,
                                             uint8_t *out) {
    convert(*rows, width, out, true);
}

rf_jpeg_kernels rf_jpeg_kernels_avx512;

__attribute__((constructor)) static void fill_table(void) {
    rf_jpeg_kernels_avx512 = rf_jpeg_kernels_avx2;
    rf_jpeg_kernels_avx512.idct[0] = idct_avx512;
    rf_jpeg_kernels_avx512.convert_full = convert_full_avx512;
    rf_jpeg_kernels_avx512.convert_half_width = convert_half_width_avx512;
}
#endif
