#include "image/codecs/jpeg/kernels.h"

#if defined(__x86_64__)
#include "image/codecs/jpeg/entropy_loops.h"
#include "image/kernels/x86/avx2.h"

#define UNROLLED _Pragma("GCC unroll 8")

/* Copies a whole vector, but moves on only as far as its first 0xFF. */
static AVX2 rf_unstuffed unstuff_avx2(const uint8_t *in, size_t size, uint8_t *out) {
    size_t read = 0, written = 0;
    while (read + VECTOR_BYTES < size) {
        __builtin_prefetch(in + read + RF_SCAN_BYTES, 0, 2); /* For the next call. */
        __m256i bytes = load(in + read);
        store(out + written, bytes);
        uint32_t found = _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(-1)));
        if (!found) {
            read += VECTOR_BYTES, written += VECTOR_BYTES;
            continue;
        }
        size_t before = _tzcnt_u32(found);
        if (in[read + before + 1])
            return (rf_unstuffed){read + before, written + before};
        read += before + 2, written += before + 1;
    }
    rf_unstuffed rest = rf_jpeg_kernels_plain.unstuff(in + read, size - read, out + written);
    return (rf_unstuffed){read + rest.read, written + rest.written};
}

static AVX2 int32_t decode_mcus_avx2(rf_scan *scan, int32_t first, int32_t most) {
    return decode_mcus_loop(scan, first, most);
}

static AVX2 int32_t skip_mcus_avx2(rf_scan *scan, int32_t most) {
    return skip_mcus_loop(scan, most);
}

static AVX2_INLINE __m256i repeat_couple(int32_t first, int32_t second) {
    return _mm256_set1_epi32((int32_t)((uint16_t)first | (uint32_t)second << 16));
}

static AVX2_INLINE __m256i weigh(__m256i couples, int output, int first, int second) {
    const int16_t *weights = RF_IDCT_WEIGHTS[output];
    return _mm256_madd_epi16(couples, repeat_couple(weights[first], weights[second]));
}

/* Four transforms in each lane, from the couples of block.h to eight 32-bit outputs. */
static AVX2_INLINE void idct_pass(const __m256i in[4], int32_t bias, int shift, __m256i out[8]) {
    UNROLLED for (int i = 0; i < 2; i++) {
        __m256i flat = _mm256_add_epi32(weigh(in[0], i, 0, 4), _mm256_set1_epi32(bias));
        __m256i curved = weigh(in[1], i, 2, 6);
        UNROLLED for (int mirrored = 0; mirrored < 2; mirrored++) {
            int at = mirrored ? 3 - i : i;
            __m256i even =
                mirrored ? _mm256_sub_epi32(flat, curved) : _mm256_add_epi32(flat, curved);
            __m256i odd = _mm256_add_epi32(weigh(in[2], at, 1, 3), weigh(in[3], at, 5, 7));
            out[at] = _mm256_srai_epi32(_mm256_add_epi32(even, odd), shift);
            out[7 - at] = _mm256_srai_epi32(_mm256_sub_epi32(even, odd), shift);
        }
    }
}

/* Of 32-bit values, within each lane. */
static AVX2_INLINE void transpose(const __m256i in[4], __m256i out[4]) {
    __m256i a = _mm256_unpacklo_epi32(in[0], in[1]), b = _mm256_unpacklo_epi32(in[2], in[3]);
    __m256i c = _mm256_unpackhi_epi32(in[0], in[1]), d = _mm256_unpackhi_epi32(in[2], in[3]);
    out[0] = _mm256_unpacklo_epi64(a, b), out[1] = _mm256_unpackhi_epi64(a, b);
    out[2] = _mm256_unpacklo_epi64(c, d), out[3] = _mm256_unpackhi_epi64(c, d);
}

/* Four columns of four rows, as bytes row by row. */
static AVX2_INLINE __m256i to_samples(const __m256i columns[4]) {
    const __m256i by_rows = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    return _mm256_shuffle_epi8(_mm256_packus_epi16(_mm256_packs_epi32(columns[0], columns[1]),
                                                   _mm256_packs_epi32(columns[2], columns[3])),
                               by_rows);
}

/* Each lane holds two rows of its block. */
static AVX2_INLINE void store_two_rows(uint8_t *out, ptrdiff_t stride, __m256i samples) {
    _mm256_storeu2_m128i((__m128i *)(out + stride), (__m128i *)out,
                         _mm256_permute4x64_epi64(samples, _MM_SHUFFLE(3, 1, 2, 0)));
}

/* Dequantizes four columns of each block, and zeroes them. */
static AVX2_INLINE void take_couples(rf_block_pair *pair, const rf_block_pair *quantizers, int half,
                                     __m256i couples[4]) {
    UNROLLED for (int i = 0; i < 4; i++) {
        int at = (half * 4 + i) * 2 * RF_LANE_COEFFICIENTS;
        couples[i] = _mm256_mullo_epi16(load(pair->at + at), load(quantizers->at + at));
        store(pair->at + at, _mm256_setzero_si256());
    }
}

static AVX2 bool idct_avx2(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                           uint8_t *out, ptrdiff_t stride) {
    __m256i magnitudes = _mm256_setzero_si256();
    for (rf_block_pair *pair = pairs; pair < pairs + count; pair++, out += 2 * RF_BLOCK_SIDE) {
        __m256i couples[4], halves[2][8], rows[8], columns[8];
        UNROLLED for (int half = 0; half < 2; half++) {
            take_couples(pair, quantizers, half, couples);
            idct_pass(couples, RF_IDCT_FIRST_BIAS, RF_IDCT_FIRST_SHIFT, halves[half]);
        }
        UNROLLED for (int y = 0; y < RF_BLOCK_SIDE; y++) {
            rows[y] = _mm256_packs_epi32(halves[0][y], halves[1][y]);
            magnitudes = _mm256_or_si256(magnitudes, _mm256_abs_epi16(rows[y]));
        }
        UNROLLED for (int y = 0; y < RF_BLOCK_SIDE; y += 4) {
            transpose(rows + y, couples);
            idct_pass(couples, RF_IDCT_SECOND_BIAS, RF_IDCT_SECOND_SHIFT, columns);
            __m256i left = to_samples(columns), right = to_samples(columns + 4);
            store_two_rows(out + y * stride, stride, _mm256_unpacklo_epi32(left, right));
            store_two_rows(out + (y + 2) * stride, stride, _mm256_unpackhi_epi32(left, right));
        }
    }
    return _mm256_testz_si256(magnitudes, _mm256_set1_epi16(-RF_IDCT_LIMIT));
}

/* As idct_pass, to four outputs. Where there are only two, they come twice. */
static AVX2_INLINE void reduced_pass(const __m256i in[4], int halvings, int32_t bias, int shift,
                                     __m256i out[4]) {
    const int32_t(*weights)[RF_BLOCK_SIDE] = RF_REDUCED_WEIGHTS[halvings];
    int side = RF_BLOCK_SIDE >> halvings;
    /* Frequency 0 may weigh 1 << 15, which fits an int16_t only when negated. */
    __m256i flat = _mm256_sub_epi32(_mm256_set1_epi32(bias << halvings),
                                    _mm256_madd_epi16(in[0], repeat_couple(-weights[0][0], 0)));
    __m256i curved = side == 2
                         ? _mm256_setzero_si256()
                         : _mm256_madd_epi16(in[1], repeat_couple(weights[0][2], weights[0][6]));
    UNROLLED for (int i = 0; i < side / 2; i++) {
        __m256i even = i ? _mm256_sub_epi32(flat, curved) : _mm256_add_epi32(flat, curved);
        __m256i odd =
            _mm256_add_epi32(_mm256_madd_epi16(in[2], repeat_couple(weights[i][1], weights[i][3])),
                             _mm256_madd_epi16(in[3], repeat_couple(weights[i][5], weights[i][7])));
        out[i] = _mm256_srai_epi32(_mm256_add_epi32(even, odd), shift + halvings);
        out[side - 1 - i] = _mm256_srai_epi32(_mm256_sub_epi32(even, odd), shift + halvings);
    }
    if (side == 2)
        out[2] = out[0], out[3] = out[1];
}

static AVX2_INLINE bool reduced_idct(rf_block_pair *pairs, int32_t count,
                                     const rf_block_pair *quantizers, int halvings, uint8_t *out,
                                     ptrdiff_t stride) {
    int side = RF_BLOCK_SIDE >> halvings;
    __m256i magnitudes = _mm256_setzero_si256();
    for (rf_block_pair *pair = pairs; pair < pairs + count; pair++, out += 2 * side) {
        __m256i couples[4], halves[2][4], rows[4], columns[4];
        UNROLLED for (int half = 0; half < 2; half++) {
            take_couples(pair, quantizers, half, couples);
            UNROLLED for (int i = 0; i < 4; i++) {
                magnitudes = _mm256_or_si256(magnitudes, _mm256_abs_epi16(couples[i]));
            }
            reduced_pass(couples, halvings, RF_IDCT_FIRST_BIAS, RF_IDCT_FIRST_SHIFT, halves[half]);
        }
        UNROLLED for (int y = 0; y < 4; y++) {
            rows[y] = _mm256_packs_epi32(halves[0][y], halves[1][y]);
            magnitudes = _mm256_or_si256(magnitudes, _mm256_abs_epi16(rows[y]));
        }
        transpose(rows, couples);
        reduced_pass(couples, halvings, RF_IDCT_SECOND_BIAS, RF_IDCT_SECOND_SHIFT, columns);
        __m256i samples = to_samples(columns);
        __m128i first = _mm256_castsi256_si128(samples),
                second = _mm256_extracti128_si256(samples, 1);
        /* Eight bytes for each row, which start with its samples from both blocks. */
        __m128i joined[] = {side == 2 ? _mm_unpacklo_epi16(first, second)
                                      : _mm_unpacklo_epi32(first, second),
                            _mm_unpackhi_epi32(first, second)};
        UNROLLED for (int y = 0; y < side; y++) {
            memcpy(out + y * stride, (const uint8_t *)joined + 8 * y, 2 * side);
        }
    }
    return _mm256_testz_si256(magnitudes, _mm256_set1_epi16(-RF_IDCT_LIMIT));
}

static AVX2 bool idct_4x4_avx2(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                               uint8_t *out, ptrdiff_t stride) {
    return reduced_idct(pairs, count, quantizers, 1, out, stride);
}

static AVX2 bool idct_2x2_avx2(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                               uint8_t *out, ptrdiff_t stride) {
    return reduced_idct(pairs, count, quantizers, 2, out, stride);
}

/* Colour works on 16 pixels as 16-bit values, in the order that unpacking within lanes undoes. */
#define EACH_PIXEL(bytes)                                                                          \
    _mm256_setr_epi8(bytes(0), bytes(1), bytes(2), bytes(3), bytes(8), bytes(9), bytes(10),        \
                     bytes(11), bytes(4), bytes(5), bytes(6), bytes(7), bytes(12), bytes(13),      \
                     bytes(14), bytes(15))
#define WIDENED(x) x, -1
#define NEAREST_AND_NEXT(x) 1 + x / 2, x / 2 + x % 2 * 2 /* Counted from the sample before. */

static AVX2_INLINE __m256i gather(const uint8_t *samples, __m256i order) {
    return _mm256_shuffle_epi8(load_twice(samples), order);
}

static AVX2_INLINE __m256i widen(const uint8_t *samples) {
    return gather(samples, EACH_PIXEL(WIDENED));
}

static AVX2_INLINE void store_pixels(uint8_t *out, __m256i red, __m256i green, __m256i blue) {
    __m256i rb = _mm256_packus_epi16(red, blue);
    __m256i ga = _mm256_packus_epi16(green, _mm256_set1_epi16(255));
    __m256i rg = _mm256_unpacklo_epi8(rb, ga), ba = _mm256_unpackhi_epi8(rb, ga);
    store(out, _mm256_unpacklo_epi16(rg, ba));
    store(out + VECTOR_BYTES, _mm256_unpackhi_epi16(rg, ba));
}

/* For a 16-bit factor between 1 and 2. Losing its last bit changes no result for red or blue. */
static AVX2_INLINE __m256i scale_chroma(__m256i chroma, int32_t factor) {
    __m256i fraction = _mm256_set1_epi16((int16_t)((factor - (1 << 16) + 1) / 2));
    return _mm256_add_epi16(chroma, _mm256_mulhrs_epi16(chroma, fraction));
}

/* Green's share of chroma, plus Cr, so that both factors fit in 16 bits. */
static AVX2_INLINE __m256i green_plus_cr(__m256i cb_cr) {
    __m256i sum = _mm256_madd_epi16(cb_cr, repeat_couple(RF_GREEN_PER_CB, RF_GREEN_PER_CR + 65536));
    return _mm256_srai_epi32(_mm256_add_epi32(sum, _mm256_set1_epi32(1 << 15)), 16);
}

typedef enum { FULL, HALF_HEIGHT, HALF_WIDTH } chroma_layout;

/* Centred on zero. */
static AVX2_INLINE __m256i chroma_at(const rf_sample_rows *rows, int chroma, ptrdiff_t x,
                                     chroma_layout layout) {
    const uint8_t *near = rows->near[chroma], *far = rows->far[chroma];
    if (layout == FULL)
        return _mm256_sub_epi16(widen(near + x), _mm256_set1_epi16(128));
    __m256i sum;
    if (layout == HALF_HEIGHT) {
        sum = _mm256_add_epi16(_mm256_mullo_epi16(widen(near + x), _mm256_set1_epi16(12)),
                               _mm256_slli_epi16(widen(far + x), 2));
    } else {
        const __m256i order = EACH_PIXEL(NEAREST_AND_NEXT);
        ptrdiff_t before = (x >> 1) - 1;
        sum = _mm256_add_epi16(
            _mm256_maddubs_epi16(gather(near + before, order), _mm256_set1_epi16(9 | 3 << 8)),
            _mm256_maddubs_epi16(gather(far + before, order), _mm256_set1_epi16(3 | 1 << 8)));
    }
    __m256i bias = repeat_couple(rows->bias[0] - 128 * 16, rows->bias[1] - 128 * 16);
    return _mm256_srai_epi16(_mm256_add_epi16(sum, bias), 4);
}

static AVX2_INLINE void convert(rf_sample_rows rows, int32_t width, uint8_t *out,
                                chroma_layout layout) {
    for (ptrdiff_t x = 0; x < width; x += RF_COLOR_BATCH) {
        __m256i luma = widen(rows.luma + x);
        __m256i cb = chroma_at(&rows, 0, x, layout), cr = chroma_at(&rows, 1, x, layout);
        __m256i green = _mm256_packs_epi32(green_plus_cr(_mm256_unpacklo_epi16(cb, cr)),
                                           green_plus_cr(_mm256_unpackhi_epi16(cb, cr)));
        store_pixels(out + x * RF_PIXEL_BYTES,
                     _mm256_add_epi16(luma, scale_chroma(cr, RF_RED_PER_CR)),
                     _mm256_add_epi16(_mm256_sub_epi16(luma, cr), green),
                     _mm256_add_epi16(luma, scale_chroma(cb, RF_BLUE_PER_CB)));
    }
}

static AVX2 void convert_gray_avx2(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    for (ptrdiff_t x = 0; x < width; x += RF_COLOR_BATCH) {
        __m256i luma = widen(rows->luma + x);
        store_pixels(out + x * RF_PIXEL_BYTES, luma, luma, luma);
    }
}

static AVX2 void convert_full_avx2(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    convert(*rows, width, out, FULL);
}

static AVX2 void convert_half_height_avx2(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    convert(*rows, width, out, HALF_HEIGHT);
}

static AVX2 void convert_half_width_avx2(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    convert(*rows, width, out, HALF_WIDTH);
}

const rf_jpeg_kernels rf_jpeg_kernels_avx2 = {
    .unstuff = unstuff_avx2,
    .decode_mcus = decode_mcus_avx2,
    .skip_mcus = skip_mcus_avx2,
    .idct = {idct_avx2, idct_4x4_avx2, idct_2x2_avx2},
    .convert_gray = convert_gray_avx2,
    .convert_full = convert_full_avx2,
    .convert_half_height = convert_half_height_avx2,
    .convert_half_width = convert_half_width_avx2,
};
#endif
