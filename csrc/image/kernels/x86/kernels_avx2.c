/* Both passes of a resize rest on vpmaddwd, which applies two taps at once: the levels of two
 * inputs are interleaved as 16-bit values, and multiplied by a pair of weights. A lone pair, which
 * is all that enlarging needs, takes a shorter way in 16 bits. */
#include "image/kernels/kernels.h"

#if defined(__x86_64__)
#include "image/kernels/x86/color_avx2.h"

enum { VECTOR_FLOATS = 8 };

static AVX2_INLINE __m256i weight_pair(const int16_t *weights) {
    return _mm256_set1_epi32((int32_t)rf_load_u32((const uint8_t *)weights));
}

static AVX2_INLINE __m256i rounding(void) {
    return _mm256_set1_epi32(1 << (RF_WEIGHT_BITS - 1));
}

static AVX2_INLINE __m256i add_taps(__m256i sum, __m256i level_pairs, __m256i weights) {
    return _mm256_add_epi32(sum, _mm256_madd_epi16(level_pairs, weights));
}

static AVX2_INLINE __m256i to_levels(__m256i a, __m256i b, __m256i c, __m256i d) {
    return _mm256_packus_epi16(_mm256_packs_epi32(_mm256_srai_epi32(a, RF_WEIGHT_BITS),
                                                  _mm256_srai_epi32(b, RF_WEIGHT_BITS)),
                               _mm256_packs_epi32(_mm256_srai_epi32(c, RF_WEIGHT_BITS),
                                                  _mm256_srai_epi32(d, RF_WEIGHT_BITS)));
}

/* Two weights add up to one, so their sum is the first level plus a share of the difference.
 * vpmulhrsw rounds that just as the sum would be rounded. */
static AVX2_INLINE __m256i interpolate(__m256i level_pairs, __m256i second_weights) {
    __m256i twice_difference = _mm256_maddubs_epi16(level_pairs, _mm256_set1_epi16(2 << 8 | 254));
    return _mm256_add_epi16(_mm256_and_si256(level_pairs, _mm256_set1_epi16(255)),
                            _mm256_mulhrs_epi16(twice_difference, second_weights));
}

static AVX2_INLINE __m256i blend_two(__m256i first, __m256i second, __m256i low_weights,
                                     __m256i high_weights) {
    return _mm256_packus_epi16(interpolate(_mm256_unpacklo_epi8(first, second), low_weights),
                               interpolate(_mm256_unpackhi_epi8(first, second), high_weights));
}

static AVX2_INLINE void blend_two_rows(const uint8_t *upper, const uint8_t *lower,
                                       int16_t second_weight, int32_t width, uint8_t *out) {
    const __m256i weights = _mm256_set1_epi16(second_weight);
    for (ptrdiff_t at = 0; at < width * RF_PIXEL_BYTES; at += VECTOR_BYTES)
        store(out + at, blend_two(load(upper + at), load(lower + at), weights, weights));
}

static AVX2_INLINE void blend_rows_of(const uint8_t *const *restrict rows,
                                      const int16_t *restrict weights, int32_t count, int32_t width,
                                      uint8_t *restrict out) {
    const __m256i zero = _mm256_setzero_si256();
    for (ptrdiff_t at = 0; at < width * RF_PIXEL_BYTES; at += VECTOR_BYTES) {
        __m256i a = rounding(), b = a, c = a, d = a;
        for (int32_t tap = 0; tap < count; tap += 2) {
            __m256i pair = weight_pair(weights + tap);
            __m256i upper = load(rows[tap] + at), lower = load(rows[tap + 1] + at);
            __m256i low = _mm256_unpacklo_epi8(upper, lower);
            __m256i high = _mm256_unpackhi_epi8(upper, lower);
            a = add_taps(a, _mm256_unpacklo_epi8(low, zero), pair);
            b = add_taps(b, _mm256_unpackhi_epi8(low, zero), pair);
            c = add_taps(c, _mm256_unpacklo_epi8(high, zero), pair);
            d = add_taps(d, _mm256_unpackhi_epi8(high, zero), pair);
        }
        store(out + at, to_levels(a, b, c, d));
    }
}

/* Constant counts unroll, and keep rows and weights in registers. Bilinear takes 2 taps to
 * enlarge and 4 to shrink by up to half. */
static AVX2 void blend_rows_avx2(const uint8_t *const *rows, const int16_t *weights, int32_t count,
                                 int32_t width, uint8_t *out) {
    if (count == 2)
        blend_two_rows(rows[0], rows[1], weights[1], width, out);
    else if (count == 4)
        blend_rows_of(rows, weights, 4, width, out);
    else if (count == 6)
        blend_rows_of(rows, weights, 6, width, out);
    else
        blend_rows_of(rows, weights, count, width, out);
}

/* The four sums of one output pixel, with a row in each 128-bit lane. */
static AVX2_INLINE __m256i blend_pixel(const uint8_t *upper, const uint8_t *lower, rf_span inputs,
                                       const int16_t *weights, int32_t count) {
    const __m256i first_pair = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, -1, 4, -1, 1, -1, 5, -1, 2, -1, 6, -1, 3, -1, 7, -1));
    const __m256i second_pair = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(8, -1, 12, -1, 9, -1, 13, -1, 10, -1, 14, -1, 11, -1, 15, -1));
    __m256i sum = rounding();
    for (ptrdiff_t tap = 0; tap < count; tap += 4) {
        ptrdiff_t at = (inputs.start + tap) * RF_PIXEL_BYTES;
        __m256i pixels =
            _mm256_loadu2_m128i((const __m128i *)(lower + at), (const __m128i *)(upper + at));
        sum = add_taps(sum, _mm256_shuffle_epi8(pixels, first_pair), weight_pair(weights + tap));
        if (tap + 2 < count)
            sum = add_taps(sum, _mm256_shuffle_epi8(pixels, second_pair),
                           weight_pair(weights + tap + 2));
    }
    return sum;
}

static AVX2_INLINE void blend_columns_of(rf_rows rows, rf_taps taps, int32_t count, rf_rows out) {
    for (int32_t y = 0; y < rows.count; y += 2) {
        int32_t next = RF_MIN(y + 1, rows.count - 1); /* An odd last row is made twice. */
        const uint8_t *upper = rows.first + y * rows.stride,
                      *lower = rows.first + next * rows.stride;
        __m128i *upper_out = (__m128i *)(out.first + y * out.stride);
        __m128i *lower_out = (__m128i *)(out.first + next * out.stride);
        for (ptrdiff_t x = 0; x < taps.outputs; x += 4) {
            const int16_t *weights = taps.weights + x * count;
            __m256i a = blend_pixel(upper, lower, taps.inputs[x], weights, count);
            __m256i b = blend_pixel(upper, lower, taps.inputs[x + 1], weights + count, count);
            __m256i c = blend_pixel(upper, lower, taps.inputs[x + 2], weights + 2 * count, count);
            __m256i d = blend_pixel(upper, lower, taps.inputs[x + 3], weights + 3 * count, count);
            _mm256_storeu2_m128i(lower_out++, upper_out++, to_levels(a, b, c, d));
        }
    }
}

/* With a stride of 1, one vector holds the first inputs of all of a vector's outputs. */
static AVX2_INLINE void enlarge_columns(rf_rows rows, rf_taps taps, rf_rows out) {
    const __m256i low_seconds =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(2, 3, 2, 3, 2, 3, 2, 3, 6, 7, 6, 7, 6, 7, 6, 7));
    const __m256i high_seconds = _mm256_add_epi8(low_seconds, _mm256_set1_epi8(8));
    for (ptrdiff_t x = 0; x < taps.outputs; x += VECTOR_PIXELS) {
        const rf_span *inputs = taps.inputs + x;
        __m256 starts = _mm256_shuffle_ps(_mm256_loadu_ps((const float *)inputs),
                                          _mm256_loadu_ps((const float *)(inputs + 4)), 0x88);
        __m256i picks =
            _mm256_sub_epi32(_mm256_permute4x64_epi64(_mm256_castps_si256(starts), 0xD8),
                             _mm256_set1_epi32(inputs->start));
        __m256i pairs = load(taps.weights + 2 * x);
        __m256i low = _mm256_shuffle_epi8(pairs, low_seconds);
        __m256i high = _mm256_shuffle_epi8(pairs, high_seconds);
        const uint8_t *from = rows.first + inputs->start * RF_PIXEL_BYTES;
        uint8_t *to = out.first + x * RF_PIXEL_BYTES;
        for (int32_t y = 0; y < rows.count; y++, from += rows.stride, to += out.stride)
            store(to, blend_two(_mm256_permutevar8x32_epi32(load(from), picks),
                                _mm256_permutevar8x32_epi32(load(from + RF_PIXEL_BYTES), picks),
                                low, high));
    }
}

static AVX2 void blend_columns_avx2(rf_rows rows, const rf_taps *taps, rf_rows out) {
    if (taps->width == 2 && taps->stride == 1)
        enlarge_columns(rows, *taps, out);
    else if (taps->width == 2)
        blend_columns_of(rows, *taps, 2, out);
    else if (taps->width == 4)
        blend_columns_of(rows, *taps, 4, out);
    else if (taps->width == 6)
        blend_columns_of(rows, *taps, 6, out);
    else
        blend_columns_of(rows, *taps, taps->width, out);
}

static AVX2 void reverse_avx2(uint8_t *row, int32_t width) {
    const __m256i backwards = _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0);
    for (; width >= 2 * VECTOR_PIXELS; width -= 2 * VECTOR_PIXELS, row += VECTOR_BYTES) {
        uint8_t *last = row + width * RF_PIXEL_BYTES - VECTOR_BYTES;
        __m256i left = load(row), right = load(last);
        store(row, _mm256_permutevar8x32_epi32(right, backwards));
        store(last, _mm256_permutevar8x32_epi32(left, backwards));
    }
    rf_kernels_plain.reverse(row, width);
}

/* Turns a shuffle of four pixels that picks output channels into one that picks their bytes. */
static AVX2_INLINE __m256i channel_shuffle(rf_channels channels, const uint8_t picks[16]) {
    __m256i from = load_twice(picks);
    __m256i order = _mm256_set1_epi32((int32_t)rf_load_u32(channels.order));
    return _mm256_add_epi8(_mm256_and_si256(from, _mm256_set1_epi8(-RF_PIXEL_BYTES)),
                           _mm256_shuffle_epi8(order, from));
}

static AVX2 void interleave_avx2(const uint8_t *row, int32_t width, rf_channels channels,
                                 uint8_t *out) {
    /* A lane yields `count` 32-bit words. These bring the two lanes' words together. */
    static const int32_t JOINS[RF_PIXEL_BYTES + 1][8] = {
        [1] = {0, 4}, [3] = {0, 1, 2, 4, 5, 6}, [4] = {0, 1, 2, 3, 4, 5, 6, 7}};
    static const uint8_t PICKS[RF_PIXEL_BYTES + 1][16] = {
        [1] = {0, 4, 8, 12},
        [3] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14},
        [4] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
    const __m256i shuffle = channel_shuffle(channels, PICKS[channels.count]);
    const __m256i join = load((const uint8_t *)JOINS[channels.count]);
    for (; width * channels.count >= VECTOR_BYTES; width -= VECTOR_PIXELS) {
        store(out, _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(load(row), shuffle), join));
        row += VECTOR_BYTES;
        out += VECTOR_PIXELS * channels.count;
    }
    rf_kernels_plain.interleave(row, width, channels, out);
}

/* Transposes four vectors, `step` bytes apart, into one for each channel. */
static AVX2_INLINE void separate_block(const uint8_t *from, ptrdiff_t step, __m256i shuffle,
                                       __m256i in_order, int32_t count, uint8_t *out,
                                       size_t plane_stride) {
    __m256i a = _mm256_shuffle_epi8(load(from), shuffle);
    __m256i b = _mm256_shuffle_epi8(load(from + step), shuffle);
    __m256i c = _mm256_shuffle_epi8(load(from + 2 * step), shuffle);
    __m256i d = _mm256_shuffle_epi8(load(from + 3 * step), shuffle);
    __m256i ab01 = _mm256_unpacklo_epi32(a, b), ab23 = _mm256_unpackhi_epi32(a, b);
    __m256i cd01 = _mm256_unpacklo_epi32(c, d), cd23 = _mm256_unpackhi_epi32(c, d);
    __m256i planes[] = {_mm256_unpacklo_epi64(ab01, cd01), _mm256_unpackhi_epi64(ab01, cd01),
                        _mm256_unpacklo_epi64(ab23, cd23), _mm256_unpackhi_epi64(ab23, cd23)};
    for (int32_t i = 0; i < RF_PIXEL_BYTES; i++) {
        if (i < count) {
            rf_prefetch_output(out + i * plane_stride);
            store(out + i * plane_stride, _mm256_permutevar8x32_epi32(planes[i], in_order));
        }
    }
}

static AVX2_INLINE void separate_rows(rf_rows rows, int32_t width, rf_channels channels,
                                      bool mirrored, uint8_t *out, size_t plane_stride) {
    static const uint8_t BY_CHANNEL[2][16] = {
        {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15},
        {12, 8, 4, 0, 13, 9, 5, 1, 14, 10, 6, 2, 15, 11, 7, 3}};
    static const int32_t IN_ORDER[2][8] = {{0, 4, 1, 5, 2, 6, 3, 7}, {4, 0, 5, 1, 6, 2, 7, 3}};
    const __m256i shuffle = channel_shuffle(channels, BY_CHANNEL[mirrored]);
    for (; rows.count--; rows.first += rows.stride, out += width) {
        for (int32_t next = 0; next < width; next += VECTOR_BYTES) {
            ptrdiff_t x = RF_MIN(next, width - VECTOR_BYTES); /* The last block overlaps. */
            ptrdiff_t first = mirrored ? width - VECTOR_PIXELS - x : x;
            separate_block(rows.first + first * RF_PIXEL_BYTES,
                           mirrored ? -VECTOR_BYTES : VECTOR_BYTES, shuffle,
                           load(IN_ORDER[mirrored]), channels.count, out + x, plane_stride);
        }
    }
}

static AVX2 void separate_avx2(rf_rows rows, int32_t width, rf_channels channels, bool mirrored,
                               uint8_t *out, size_t plane_stride) {
    if (width < VECTOR_BYTES)
        rf_kernels_plain.separate(rows, width, channels, mirrored, out, plane_stride);
    else if (mirrored)
        separate_rows(rows, width, channels, true, out, plane_stride);
    else
        separate_rows(rows, width, channels, false, out, plane_stride);
}

static AVX2 void scale_avx2(const uint8_t *levels, int32_t count, const rf_scale *scale,
                            float *out) {
    const __m256 prefactor = _mm256_set1_ps(RF_LEVEL_PREFACTOR);
    for (; count >= RF_SCALE_PERIOD; count -= RF_SCALE_PERIOD) {
        for (int i = 0; i < RF_SCALE_PERIOD; i += VECTOR_FLOATS) {
            __m256i wide = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(levels + i)));
            __m256 value = _mm256_mul_ps(_mm256_cvtepi32_ps(wide), prefactor);
            value = _mm256_mul_ps(value, _mm256_loadu_ps(scale->gain + i));
            _mm256_storeu_ps(out + i, _mm256_add_ps(value, _mm256_loadu_ps(scale->bias + i)));
        }
        levels += RF_SCALE_PERIOD;
        out += RF_SCALE_PERIOD;
    }
    rf_kernels_plain.scale(levels, count, scale, out);
}

static AVX2 void scale_plane_avx2(const uint8_t *row, int32_t width, int32_t byte, float gain,
                                  float bias, float *out) {
    /* Indexes with the top bit set give zeros. */
    const __m256i pick = _mm256_add_epi32(_mm256_setr_epi32(0, 4, 8, 12, 0, 4, 8, 12),
                                          _mm256_set1_epi32((int32_t)(0x80808000u + byte)));
    const __m256 prefactor = _mm256_set1_ps(RF_LEVEL_PREFACTOR);
    for (; width >= VECTOR_FLOATS;
         width -= VECTOR_FLOATS, row += VECTOR_BYTES, out += VECTOR_FLOATS) {
        __m256 value = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(load(row), pick));
        value = _mm256_mul_ps(_mm256_mul_ps(value, prefactor), _mm256_set1_ps(gain));
        rf_prefetch_output(out);
        _mm256_storeu_ps(out, _mm256_add_ps(value, _mm256_set1_ps(bias)));
    }
    if (width)
        rf_kernels_plain.scale_plane(row, width, byte, gain, bias, out);
}

const rf_kernels rf_kernels_avx2 = {
    .blend_rows = blend_rows_avx2,
    .blend_columns = blend_columns_avx2,
    .reverse = reverse_avx2,
    .sum_luma = sum_luma_avx2,
    .stretch = stretch_avx2,
    .saturate = saturate_avx2,
    .rotate_hue = rotate_hue_avx2,
    .shift_rgb = shift_rgb_avx2,
    .shift_hls = shift_hls_avx2,
    .look_up = look_up_avx2,
    .map_bits = map_bits_avx2,
    .extend_extremes = extend_extremes_avx2,
    .sharpen = sharpen_avx2,
    .widen = widen_avx2,
    .blur_across = blur_across_avx2,
    .blur_down = blur_down_avx2,
    .interleave = interleave_avx2,
    .separate = separate_avx2,
    .scale = scale_avx2,
    .scale_plane = scale_plane_avx2,
};
#endif
