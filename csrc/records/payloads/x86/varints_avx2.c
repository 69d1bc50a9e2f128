#include "records/payloads/varint_kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2")))

static inline AVX2 uint32_t top_bits(const uint8_t *at) {
    return _mm256_movemask_epi8(_mm256_loadu_si256((const __m256i *)at));
}

static inline AVX2 __m256i load_four(const uint8_t *at, const size_t starts[4]) {
    __m256i words[4];
    for (int i = 0; i < 4; i++)
        words[i] = _mm256_set1_epi64x((int64_t)rf_load_u64(at + starts[i]));
    return _mm256_blend_epi32(_mm256_blend_epi32(words[0], words[1], 0x0C),
                              _mm256_blend_epi32(words[2], words[3], 0xC0), 0xF0);
}

static inline AVX2 __m256i stops_of(__m256i words) {
    return _mm256_andnot_si256(words, _mm256_set1_epi8(-128));
}

/* Closes up the seven-bit groups of each word, as far as its first stop. */
static inline AVX2 __m256i squeeze(__m256i words) {
    __m256i stops = stops_of(words);
    __m256i kept = _mm256_xor_si256(stops, _mm256_add_epi64(stops, _mm256_set1_epi64x(-1)));
    __m256i groups = _mm256_and_si256(_mm256_and_si256(words, _mm256_set1_epi8(0x7F)), kept);
    __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi16((int16_t)0x8001), groups);
    __m256i halves = _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x40000001));
    __m256i high = _mm256_slli_epi64(_mm256_srli_epi64(halves, 32), 28);
    return _mm256_or_si256(_mm256_blend_epi32(halves, _mm256_setzero_si256(), 0xAA), high);
}

/* Bit i says that bits i to i + 7 are all set. */
static inline uint64_t runs_of_eight(uint64_t bits) {
    bits &= bits >> 1;
    bits &= bits >> 2;
    return bits & bits >> 4;
}

/* Takes the four numbers from `*start` on, and their stops. Lanes past the last stop hold junk. */
static inline __attribute__((always_inline)) AVX2 __m256i take_four(const uint8_t *at,
                                                                    size_t *start, uint64_t *stops,
                                                                    int any_long) {
    size_t starts[4];
    for (int i = 0; i < 4; i++) {
        starts[i] = *start;
        *start = (_tzcnt_u64(*stops) + 1) & 63;
        *stops = _blsr_u64(*stops);
    }
    __m256i words = load_four(at, starts), numbers = squeeze(words);
    if (!any_long)
        return numbers;
    __m256i is_long = _mm256_cmpeq_epi64(stops_of(words), _mm256_setzero_si256());
    __m256i tops = _mm256_slli_epi64(squeeze(load_four(at + 8, starts)), 56);
    return _mm256_or_si256(numbers, _mm256_and_si256(tops, is_long));
}

/* A start is at most one past the last stop, and 16 bytes are read from it. */
static inline __attribute__((always_inline)) AVX2 void
take_all(const uint8_t *at, uint64_t stops, int64_t *into, size_t count, int any_long) {
    size_t start = 0;
    for (; count >= 4; count -= 4, into += 4)
        _mm256_storeu_si256((__m256i *)into, take_four(at, &start, &stops, any_long));
    if (!count)
        return;
    __m256i last = take_four(at, &start, &stops, any_long);
    __m128i pair = _mm256_castsi256_si128(last);
    if (count & 2) {
        _mm_storeu_si128((__m128i *)into, pair);
        pair = _mm256_extracti128_si256(last, 1);
    }
    if (count & 1)
        into[count - 1] = _mm_cvtsi128_si64(pair);
}

AVX2 rf_varints_taken rf_take_varints_avx2(const uint8_t *at, size_t size, int64_t *into,
                                           size_t capacity) {
    uint64_t tops = top_bits(at) | (size > 32 ? (uint64_t)top_bits(at + 32) << 32 : 0);
    uint64_t stops = _bzhi_u64(~tops, size), long_runs = runs_of_eight(_bzhi_u64(tops, size));
    size_t count = __builtin_popcountll(stops);
    /* Ten bytes with no stop are malformed. */
    if (!count || count > capacity || (long_runs & long_runs >> 2))
        return (rf_varints_taken){0};
    if (long_runs)
        take_all(at, stops, into, count, 1);
    else
        take_all(at, stops, into, count, 0);
    return (rf_varints_taken){count, 64 - __builtin_clzll(stops)};
}
#endif
