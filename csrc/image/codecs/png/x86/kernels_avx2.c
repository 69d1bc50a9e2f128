/* A pixel needs those to its left and above, so a row cannot be unfiltered in parallel, but a
 * diagonal can. Lane r of a vector follows row r, and at step t has its pixel t - r. */
#include "image/codecs/png/kernels.h"

#if defined(__x86_64__)

#include "image/codecs/png/inflate_loop.h"
#include "image/kernels/x86/avx2.h"

enum { LANES = RF_PNG_ROWS_AT_ONCE, STEPS = 4 };

static AVX2 uint8_t *inflate_block(rf_png_inflater *inflater, const uint8_t *history, uint8_t *out,
                                   const uint8_t *stop) {
    return inflate_block_loop(inflater, history, out, stop);
}

typedef struct {
    const uint8_t *in[LANES]; /* Each lane's pixel of step 0. */
    __m256i take, take_far;   /* Shuffles of the first and second 16 bytes of four pixels. */
    __m256i opaque;
    __m256i uses_left, uses_up, is_average, is_paeth;
    __m256i left, corner; /* The last step's result, and what was above it. */
} diagonal;

static AVX2_INLINE void transpose(__m256i v[STEPS]) {
    __m256i a = _mm256_unpacklo_epi32(v[0], v[1]), b = _mm256_unpackhi_epi32(v[0], v[1]);
    __m256i c = _mm256_unpacklo_epi32(v[2], v[3]), d = _mm256_unpackhi_epi32(v[2], v[3]);
    v[0] = _mm256_unpacklo_epi64(a, c);
    v[1] = _mm256_unpackhi_epi64(a, c);
    v[2] = _mm256_unpacklo_epi64(b, d);
    v[3] = _mm256_unpackhi_epi64(b, d);
}

/* Paeth's predictor without widening. With low <= high for left and up, it is high if the corner is
 * within the lowest third of that range or below it, low if in or above the highest, or else the
 * corner. */
static AVX2_INLINE __m256i paeth(__m256i left, __m256i up, __m256i corner) {
    __m256i low = _mm256_min_epu8(left, up), high = _mm256_max_epu8(left, up);
    __m256i over = _mm256_subs_epu8(corner, low), under = _mm256_subs_epu8(high, corner);
    __m256i zero = _mm256_setzero_si256();
    __m256i is_high =
        _mm256_cmpeq_epi8(_mm256_subs_epu8(over, _mm256_subs_epu8(under, over)), zero);
    __m256i is_low =
        _mm256_cmpeq_epi8(_mm256_subs_epu8(under, _mm256_subs_epu8(over, under)), zero);
    return _mm256_blendv_epi8(_mm256_blendv_epi8(corner, low, is_low), high, is_high);
}

/* With its unused neighbours zeroed, Paeth's predictor is also None's, Sub's and Up's. */
static AVX2_INLINE __m256i step(diagonal *d, __m256i filtered, const uint8_t *above,
                                bool has_average) {
    __m256i up = _mm256_permutevar8x32_epi32(d->left, _mm256_setr_epi32(0, 0, 1, 2, 3, 4, 5, 6));
    up = _mm256_blend_epi32(up, _mm256_set1_epi32((int)rf_load_u32(above)), 1);
    __m256i predicted = paeth(d->left & d->uses_left, up & d->uses_up, d->corner & d->is_paeth);
    if (has_average) {
        __m256i odd = (d->left ^ up) & _mm256_set1_epi8(1);
        predicted |= _mm256_sub_epi8(_mm256_avg_epu8(d->left, up), odd) & d->is_average;
    }
    d->corner = up;
    return d->left = _mm256_add_epi8(filtered, predicted);
}

static AVX2_INLINE __m256i load_rows(const diagonal *d, int row, ptrdiff_t offset) {
    return _mm256_loadu2_m128i((const void *)(d->in[row + STEPS] + offset),
                               (const void *)(d->in[row] + offset));
}

static AVX2_INLINE void store_pixels(const rf_png_rows *rows, int row, int32_t t, __m128i pixels,
                                     bool at_edge) {
    int32_t x = t - row;
    if (row >= rows->count)
        return;
    void *out = rows->out[row] + 4 * (ptrdiff_t)x;
    if (at_edge) {
        __m128i xs = _mm_add_epi32(_mm_set1_epi32(x), _mm_setr_epi32(0, 1, 2, 3));
        _mm_maskstore_epi32(out, ~xs & _mm_sub_epi32(xs, _mm_set1_epi32(rows->width)), pixels);
    } else {
        _mm_storeu_si128(out, pixels);
    }
}

/* Steps t to t + 3, with t < width + 7. Loads stay within 7 pixels before a row and 10 pixels and
 * 32 bytes after it, which the margin covers. */
static AVX2_INLINE void run_steps(const rf_png_rows *rows, diagonal *d, int32_t t, bool at_edge,
                                  bool has_average, bool wide) {
    ptrdiff_t offset = (ptrdiff_t)t * rows->pixel_bytes;
    __m256i v[STEPS];
    for (int row = 0; row < STEPS; row++) {
        v[row] = _mm256_shuffle_epi8(load_rows(d, row, offset), d->take);
        if (wide)
            v[row] |= _mm256_shuffle_epi8(load_rows(d, row, offset + 16), d->take_far);
    }
    transpose(v);
    for (int i = 0; i < STEPS; i++) {
        if (at_edge) /* A lane stays zero until its row starts. */
            v[i] &= _mm256_cmpgt_epi32(_mm256_set1_epi32(t + i + 1),
                                       _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        v[i] = step(d, v[i], rows->above + 4 * (size_t)(t + i), has_average) | d->opaque;
    }
    transpose(v);
    for (int row = 0; row < STEPS; row++)
        store_pixels(rows, row, t, _mm256_castsi256_si128(v[row]), at_edge);
    for (int row = 0; row < STEPS; row++)
        store_pixels(rows, row + STEPS, t, _mm256_extracti128_si256(v[row], 1), at_edge);
}

static AVX2_INLINE void run_diagonal(const rf_png_rows *rows, diagonal *d, bool has_average,
                                     bool wide) {
    for (int32_t t = 0; t < rows->width + rows->count - 1; t += STEPS) {
        if (t >= LANES && t + STEPS <= rows->width)
            run_steps(rows, d, t, false, has_average, wide);
        else
            run_steps(rows, d, t, true, has_average, wide);
    }
}

static AVX2_INLINE __m256i lanes_with(__m256i filters, rf_png_filter filter) {
    return _mm256_cmpeq_epi32(filters, _mm256_set1_epi32(filter));
}

static AVX2 void unfilter(const rf_png_rows *given) {
    const rf_png_rows rows = *given; /* No store can change a copy. */
    diagonal d = {0};
    int32_t filters[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        const uint8_t *row = rows.filtered + RF_MIN(lane, rows.count - 1) * rows.stride;
        filters[lane] = row[0];
        d.in[lane] = row + 1 - lane * rows.pixel_bytes;
    }
    __m256i kinds = load(filters);
    d.is_paeth = lanes_with(kinds, RF_FILTER_PAETH);
    d.is_average = lanes_with(kinds, RF_FILTER_AVERAGE);
    d.uses_left = lanes_with(kinds, RF_FILTER_SUB) | d.is_paeth;
    d.uses_up = lanes_with(kinds, RF_FILTER_UP) | d.is_paeth;

    __m256i take = _mm256_set1_epi32((int)rf_load_u32(rows.take));
    __m256i starts = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3),
                                        _mm256_set1_epi32(rows.pixel_bytes * 0x01010101));
    d.opaque = _mm256_cmpeq_epi8(take, _mm256_set1_epi8((char)RF_PNG_OPAQUE));
    take = _mm256_adds_epu8(take, starts);
    d.take = take | _mm256_cmpgt_epi8(take, _mm256_set1_epi8(15));
    d.take_far = _mm256_sub_epi8(take, _mm256_set1_epi8(16));

    if (rows.pixel_bytes > 4)
        run_diagonal(&rows, &d, true, true);
    else if (_mm256_movemask_epi8(d.is_average))
        run_diagonal(&rows, &d, true, false);
    else
        run_diagonal(&rows, &d, false, false);
}

const rf_png_kernels rf_png_kernels_avx2 = {inflate_block, unfilter};

#endif
