/* Needs nothing newer than Armv8.0. */
#include "image/codecs/jpeg/kernels.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#include "image/codecs/jpeg/entropy_loops.h"

#define INLINE __attribute__((always_inline)) inline
#define UNROLLED _Pragma("GCC unroll 8")

enum { VECTOR_BYTES = 16 };

/* Copies a whole vector, but moves on only as far as its first 0xFF. */
static rf_unstuffed unstuff_neon(const uint8_t *in, size_t size, uint8_t *out) {
    size_t read = 0, written = 0;
    while (read + VECTOR_BYTES < size) {
        uint8x16_t bytes = vld1q_u8(in + read);
        vst1q_u8(out + written, bytes);
        uint16x8_t matches = vreinterpretq_u16_u8(vceqq_u8(bytes, vdupq_n_u8(0xFF)));
        uint64_t nibbles = vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(matches, 4)), 0);
        if (!nibbles) {
            read += VECTOR_BYTES, written += VECTOR_BYTES;
            continue;
        }
        size_t before = (size_t)__builtin_ctzll(nibbles) / 4;
        if (in[read + before + 1])
            return (rf_unstuffed){read + before, written + before};
        read += before + 2, written += before + 1;
    }
    rf_unstuffed rest = rf_jpeg_kernels_plain.unstuff(in + read, size - read, out + written);
    return (rf_unstuffed){read + rest.read, written + rest.written};
}

/* In the IDCT, a vector's low half belongs to a pair's first block, and its high half to the
 * second. */
static INLINE int16x4_t half_of(int16x8_t both, int block) {
    return block ? vget_high_s16(both) : vget_low_s16(both);
}

/* The weighted sum of the four odd frequencies, or else of 2 and 6. */
static INLINE int32x4_t weigh(const int16x8_t in[8], int block, int16x8_t weights, bool odd) {
    if (!odd)
        return vmlal_laneq_s16(vmull_laneq_s16(half_of(in[2], block), weights, 2),
                               half_of(in[6], block), weights, 6);
    int32x4_t sum = vmull_laneq_s16(half_of(in[1], block), weights, 1);
    sum = vmlal_laneq_s16(sum, half_of(in[3], block), weights, 3);
    sum = vmlal_laneq_s16(sum, half_of(in[5], block), weights, 5);
    return vmlal_laneq_s16(sum, half_of(in[7], block), weights, 7);
}

/* An output is their sum, and its mirror image is their difference. */
typedef struct {
    int32x4_t even, odd;
} idct_terms;

/* For output `at`, of 0 to 3. Frequencies 0 and 4 saturate only far beyond RF_IDCT_LIMIT. */
static INLINE idct_terms terms_of(const int16x8_t in[8], int block, int at) {
    int outer = RF_MIN(at, 3 - at);
    int16x8_t ends = outer ? vqsubq_s16(in[0], in[4]) : vqaddq_s16(in[0], in[4]);
    int32x4_t flat = vshll_n_s16(half_of(ends, block), RF_IDCT_BITS);
    int32x4_t curved = weigh(in, block, vld1q_s16(RF_IDCT_WEIGHTS[outer]), false);
    return (idct_terms){at == outer ? vaddq_s32(flat, curved) : vsubq_s32(flat, curved),
                        weigh(in, block, vld1q_s16(RF_IDCT_WEIGHTS[at]), true)};
}

static INLINE int16x8_t descale(int32x4_t first, int32x4_t second) {
    return vqrshrn_high_n_s32(vqrshrn_n_s32(first, RF_IDCT_FIRST_SHIFT), second,
                              RF_IDCT_FIRST_SHIFT);
}

/* Of 16-bit values, within each half. */
static INLINE void transpose(const int16x8_t in[4], int16x8_t out[4]) {
    int16x8x2_t upper = vtrnq_s16(in[0], in[1]), lower = vtrnq_s16(in[2], in[3]);
    UNROLLED for (int i = 0; i < 2; i++) {
        int32x4x2_t both =
            vtrnq_s32(vreinterpretq_s32_s16(upper.val[i]), vreinterpretq_s32_s16(lower.val[i]));
        out[i] = vreinterpretq_s16_s32(both.val[0]);
        out[i + 2] = vreinterpretq_s16_s32(both.val[1]);
    }
}

/* Only renames registers. */
static INLINE void uncouple(const int16x8_t coupled[8], int16x8_t frequencies[8]) {
    UNROLLED for (int i = 0; i < RF_BLOCK_SIDE; i++) {
        frequencies[i] = coupled[RF_COUPLED(i)];
    }
}

/* Down four columns of each block, which it zeroes. Loading parts the couples of block.h. */
static INLINE void first_pass(int16_t *coefficients, const int16_t *quantizers, int16x8_t rows[8]) {
    int16x8_t coupled[8], in[8];
    UNROLLED for (int i = 0; i < RF_BLOCK_SIDE; i += 2) {
        int16x8x2_t levels = vld2q_s16(coefficients + i * RF_LANE_COEFFICIENTS);
        int16x8x2_t factors = vld2q_s16(quantizers + i * RF_LANE_COEFFICIENTS);
        coupled[i] = vmulq_s16(levels.val[0], factors.val[0]);
        coupled[i + 1] = vmulq_s16(levels.val[1], factors.val[1]);
    }
    uncouple(coupled, in);
    memset(coefficients, 0, RF_BLOCK_AREA * sizeof *coefficients);
    UNROLLED for (int y = 0; y < 4; y++) {
        idct_terms a = terms_of(in, 0, y), b = terms_of(in, 1, y);
        rows[y] = descale(vaddq_s32(a.even, a.odd), vaddq_s32(b.even, b.odd));
        rows[7 - y] = descale(vsubq_s32(a.even, a.odd), vsubq_s32(b.even, b.odd));
    }
}

/* Columns x and x + 4 of a block, short of the last two bits of their shift. */
static INLINE int16x8_t two_columns(const int16x8_t in[8], int block, int x) {
    idct_terms left = terms_of(in, block, x), right = terms_of(in, block, 3 - x);
    return vsubhn_high_s32(vaddhn_s32(left.even, left.odd), right.even, right.odd);
}

/* Along four rows of each block, from their even and odd frequencies. */
static INLINE void second_pass(const int16x8_t evens[4], const int16x8_t odds[4], uint8_t *out,
                               ptrdiff_t stride) {
    int16x8_t coupled[8], in[8];
    transpose(evens, coupled);
    transpose(odds, coupled + 4);
    uncouple(coupled, in);
    in[0] = vaddq_s16(in[0], vdupq_n_s16(RF_IDCT_SECOND_BIAS >> RF_IDCT_BITS));

    enum { SHIFT = RF_IDCT_SECOND_SHIFT - 16 };
    uint8x16_t columns[4];
    UNROLLED for (int x = 0; x < 4; x++) {
        columns[x] = vqshrun_high_n_s16(vqshrun_n_s16(two_columns(in, 0, x), SHIFT),
                                        two_columns(in, 1, x), SHIFT);
    }
    uint8x16x2_t left = vtrnq_u8(columns[0], columns[1]), right = vtrnq_u8(columns[2], columns[3]);
    UNROLLED for (int y = 0; y < 2; y++) {
        uint16x8x2_t rows =
            vtrnq_u16(vreinterpretq_u16_u8(left.val[y]), vreinterpretq_u16_u8(right.val[y]));
        vst1q_u8(out + y * stride, vreinterpretq_u8_u16(rows.val[0]));
        vst1q_u8(out + (y + 2) * stride, vreinterpretq_u8_u16(rows.val[1]));
    }
}

static bool idct_neon(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                      uint8_t *out, ptrdiff_t stride) {
    uint16x8_t magnitudes = vdupq_n_u16(0);
    for (rf_block_pair *pair = pairs; pair < pairs + count; pair++, out += 2 * RF_BLOCK_SIDE) {
        int16x8_t halves[2][8];
        UNROLLED for (int half = 0; half < 2; half++) {
            int at = half * RF_BLOCK_AREA;
            first_pass(pair->at + at, quantizers->at + at, halves[half]);
            UNROLLED for (int y = 0; y < RF_BLOCK_SIDE; y++) {
                magnitudes =
                    vorrq_u16(magnitudes, vreinterpretq_u16_s16(vabsq_s16(halves[half][y])));
            }
        }
        UNROLLED for (int y = 0; y < RF_BLOCK_SIDE; y += 4) {
            second_pass(halves[0] + y, halves[1] + y, out + y * stride, stride);
        }
    }
    return vmaxvq_u16(magnitudes) < RF_IDCT_LIMIT;
}

/* For a 16-bit factor between 1 and 2. Losing its last bit changes no result for red or blue. */
static INLINE int16x8_t scale_chroma(int16x8_t chroma, int32_t factor) {
    return vaddq_s16(chroma, vqrdmulhq_n_s16(chroma, (int16_t)((factor - (1 << 16) + 1) / 2)));
}

/* Both factors are even, so they halve to 15 bits. Multiplying by their low bytes and then by
 * their high bytes is exact, and keeps every sum within 16 bits. */
static INLINE int16x8_t add_green(int16x8_t luma, int16x8_t cb, int16x8_t cr) {
    enum { PER_CB = RF_GREEN_PER_CB / 2, PER_CR = RF_GREEN_PER_CR / 2 };
    int16x8_t low = vmlaq_n_s16(vmulq_n_s16(cb, PER_CB % 256), cr, PER_CR % 256);
    int16x8_t sum = vmlaq_n_s16(vshrq_n_s16(low, 8), cb, PER_CB / 256);
    return vrsraq_n_s16(luma, vmlaq_n_s16(sum, cr, PER_CR / 256), 7);
}

/* Chroma is centred on zero. */
static INLINE void to_rgb(uint16x8_t levels, int16x8_t cb, int16x8_t cr, int16x8_t rgb[3]) {
    int16x8_t luma = vreinterpretq_s16_u16(levels);
    rgb[0] = vaddq_s16(luma, scale_chroma(cr, RF_RED_PER_CR));
    rgb[2] = vaddq_s16(luma, scale_chroma(cb, RF_BLUE_PER_CB));
    rgb[1] = add_green(luma, cb, cr);
}

static INLINE void store_pixels(uint8_t *out, uint8x16_t red, uint8x16_t green, uint8x16_t blue) {
    vst4q_u8(out, ((uint8x16x4_t){{red, green, blue, vdupq_n_u8(255)}}));
}

static void convert_gray_neon(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    const uint8_t *samples = rows->luma;
    for (ptrdiff_t x = 0; x < width; x += RF_COLOR_BATCH) {
        uint8x16_t luma = vld1q_u8(samples + x);
        store_pixels(out + x * RF_PIXEL_BYTES, luma, luma, luma);
    }
}

static INLINE uint8x8_t eight_of(const uint8_t *samples, int half) {
    uint8x16_t all = vld1q_u8(samples);
    return half ? vget_high_u8(all) : vget_low_u8(all);
}

/* In quarters. */
static INLINE int16x8_t blend_down(uint8x8_t near, uint8x8_t far) {
    return vreinterpretq_s16_u16(vaddw_u8(vmull_u8(near, vdup_n_u8(3)), far));
}

static INLINE int16x8_t centring_bias(int32_t bias) {
    return vdupq_n_s16((int16_t)(bias - 128 * 16));
}

static INLINE void convert_full_width(rf_sample_rows rows, int32_t width, uint8_t *out,
                                      bool half_height) {
    int16x8_t bias = vzip1q_s16(centring_bias(rows.bias[0]), centring_bias(rows.bias[1]));
    bias = vshrq_n_s16(bias, 2); /* To quarters. */
    for (ptrdiff_t x = 0; x < width; x += RF_COLOR_BATCH) {
        int16x8_t rgb[2][3], chroma[2];
        UNROLLED for (int half = 0; half < 2; half++) {
            UNROLLED for (int i = 0; i < 2; i++) {
                uint8x8_t near = eight_of(rows.near[i] + x, half);
                if (half_height) {
                    int16x8_t sum = blend_down(near, eight_of(rows.far[i] + x, half));
                    chroma[i] = vshrq_n_s16(vaddq_s16(sum, bias), 2);
                } else {
                    chroma[i] = vreinterpretq_s16_u16(vsubl_u8(near, vdup_n_u8(128)));
                }
            }
            to_rgb(vmovl_u8(eight_of(rows.luma + x, half)), chroma[0], chroma[1], rgb[half]);
        }
        uint8x16_t levels[3];
        UNROLLED for (int i = 0; i < 3; i++) {
            levels[i] = vqmovun_high_s16(vqmovun_s16(rgb[0][i]), rgb[1][i]);
        }
        store_pixels(out + x * RF_PIXEL_BYTES, levels[0], levels[1], levels[2]);
    }
}

static void convert_full_neon(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    convert_full_width(*rows, width, out, false);
}

static void convert_half_height_neon(const rf_sample_rows *rows, int32_t width, uint8_t *out) {
    convert_full_width(*rows, width, out, true);
}

static INLINE int16x8_t blend_at(const rf_sample_rows *rows, int chroma, ptrdiff_t at) {
    return blend_down(vld1_u8(rows->near[chroma] + at), vld1_u8(rows->far[chroma] + at));
}

/* One vector has the even pixels and the other the odd ones, so chroma needs no spreading out. */
static void convert_half_width_neon(const rf_sample_rows *from, int32_t width, uint8_t *out) {
    rf_sample_rows rows = *from;
    int16x8_t biases[2] = {centring_bias(rows.bias[0]), centring_bias(rows.bias[1])};
    int16x8_t before[2] = {blend_at(&rows, 0, -1), blend_at(&rows, 1, -1)};
    for (ptrdiff_t x = 0; 2 * x < width; x += RF_COLOR_BATCH / 2) {
        int16x8_t chroma[2][2], rgb[2][3];
        UNROLLED for (int i = 0; i < 2; i++) {
            int16x8_t further = blend_at(&rows, i, x + RF_COLOR_BATCH / 2 - 1);
            int16x8_t nearest = vextq_s16(before[i], further, 1);
            int16x8_t next[2] = {before[i], vextq_s16(before[i], further, 2)};
            UNROLLED for (int odd = 0; odd < 2; odd++) {
                int16x8_t sum = vmlaq_n_s16(vaddq_s16(next[odd], biases[odd]), nearest, 3);
                chroma[odd][i] = vshrq_n_s16(sum, 4);
            }
            before[i] = further;
        }
        uint16x8_t luma = vreinterpretq_u16_u8(vld1q_u8(rows.luma + 2 * x));
        to_rgb(vandq_u16(luma, vdupq_n_u16(0xFF)), chroma[0][0], chroma[0][1], rgb[0]);
        to_rgb(vshrq_n_u16(luma, 8), chroma[1][0], chroma[1][1], rgb[1]);
        uint8x16_t levels[3];
        UNROLLED for (int i = 0; i < 3; i++) {
            levels[i] = vzip1q_u8(vcombine_u8(vqmovun_s16(rgb[0][i]), vdup_n_u8(0)),
                                  vcombine_u8(vqmovun_s16(rgb[1][i]), vdup_n_u8(0)));
        }
        store_pixels(out + 2 * x * RF_PIXEL_BYTES, levels[0], levels[1], levels[2]);
    }
}

const rf_jpeg_kernels rf_jpeg_kernels_neon = {
    .unstuff = unstuff_neon,
    .decode_mcus = decode_mcus_loop,
    .skip_mcus = skip_mcus_loop,
    .idct = idct_neon,
    .convert_gray = convert_gray_neon,
    .convert_full = convert_full_neon,
    .convert_half_height = convert_half_height_neon,
    .convert_half_width = convert_half_width_neon,
};
#endif
