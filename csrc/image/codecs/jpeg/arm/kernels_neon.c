/* Needs nothing newer than Armv8.0. */
#include "image/codecs/jpeg/kernels.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#include "image/codecs/jpeg/entropy_loops.h"

#define INLINE __attribute__((always_inline)) inline
#define UNROLLED _Pragma("GCC unroll 8")

/* Scheduling before registers are allocated makes GCC spill, which adds a quarter to the IDCT. */
#if defined(__clang__)
#define SCHEDULED_LATE
#else
#define SCHEDULED_LATE __attribute__((optimize("no-schedule-insns")))
#endif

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

/* An output is even + odd, and its mirror image is even - odd. */
typedef struct {
    int32x4_t even, odd;
} idct_terms;

/* For output `at`, of 0 to 3. Frequencies 0 and 4 saturate only far beyond RF_IDCT_LIMIT. */
static INLINE idct_terms terms_of(const int16x8_t weights[4], const int16x8_t in[8], int block,
                                  int at) {
    int outer = RF_MIN(at, 3 - at);
    int16x8_t ends = outer ? vqsubq_s16(in[0], in[4]) : vqaddq_s16(in[0], in[4]);
    int32x4_t flat = vshll_n_s16(half_of(ends, block), RF_IDCT_BITS);
    int32x4_t curved = weigh(in, block, weights[outer], false);
    return (idct_terms){at == outer ? vaddq_s32(flat, curved) : vsubq_s32(flat, curved),
                        weigh(in, block, weights[at], true)};
}

/* What the first pass makes of four rows and four columns of each block, row by row. */
typedef struct {
    int16_t at[2][4 * 4];
} idct_quarter;

/* Returns the magnitudes. */
static INLINE uint16x8_t store_two_rows(int16_t *out, int32x4_t upper, int32x4_t lower) {
    int16x8_t rows =
        vqrshrn_high_n_s32(vqrshrn_n_s32(upper, RF_IDCT_FIRST_SHIFT), lower, RF_IDCT_FIRST_SHIFT);
    vst1q_s16(out, rows);
    return vreinterpretq_u16_s16(vabsq_s16(rows));
}

/* Uncoupling only renames registers. */
static INLINE void uncouple(const int16x8_t coupled[8], int16x8_t frequencies[8]) {
    UNROLLED for (int i = 0; i < RF_BLOCK_SIDE; i++) {
        frequencies[i] = coupled[RF_COUPLED(i)];
    }
}

/* Dequantizes four columns of each block, and zeroes them. Loading parts the couples of block.h. */
static INLINE void take_columns(int16_t *coefficients, const int16_t *quantizers, int16x8_t in[8]) {
    int16x8_t coupled[8];
    UNROLLED for (int i = 0; i < RF_BLOCK_SIDE; i += 2) {
        int16x8x2_t levels = vld2q_s16(coefficients + i * RF_LANE_COEFFICIENTS);
        int16x8x2_t factors = vld2q_s16(quantizers + i * RF_LANE_COEFFICIENTS);
        coupled[i] = vmulq_s16(levels.val[0], factors.val[0]);
        coupled[i + 1] = vmulq_s16(levels.val[1], factors.val[1]);
    }
    uncouple(coupled, in);
    memset(coefficients, 0, RF_BLOCK_AREA * sizeof *coefficients);
}

/* Four rows of each block, from their even and odd frequencies. Loading transposes. */
static INLINE void take_rows(const idct_quarter sides[2], int16x8_t in[8]) {
    int16x8_t coupled[8];
    UNROLLED for (int side = 0; side < 2; side++) {
        int16x8x4_t columns = vld4q_s16((const int16_t *)&sides[side]);
        UNROLLED for (int i = 0; i < 4; i++) {
            coupled[4 * side + i] = columns.val[i];
        }
    }
    uncouple(coupled, in);
    in[0] = vaddq_s16(in[0], vdupq_n_s16(RF_IDCT_SECOND_BIAS >> RF_IDCT_BITS));
}

/* Down four columns of each block. Returns the bits that are set in any result's magnitude. */
static INLINE uint16x8_t first_pass(const int16x8_t weights[4], int16_t *coefficients,
                                    const int16_t *quantizers, idct_quarter *top,
                                    idct_quarter *bottom) {
    int16x8_t in[8];
    take_columns(coefficients, quantizers, in);
    uint16x8_t magnitudes = vdupq_n_u16(0);
    UNROLLED for (int block = 0; block < 2; block++) {
        UNROLLED for (int y = 0; y < 4; y += 2) {
            idct_terms a = terms_of(weights, in, block, y), b = terms_of(weights, in, block, y + 1);
            magnitudes |= store_two_rows(top->at[block] + 4 * y, a.even + a.odd, b.even + b.odd);
            magnitudes |=
                store_two_rows(bottom->at[block] + 4 * (2 - y), b.even - b.odd, a.even - a.odd);
        }
    }
    return magnitudes;
}

/* Columns x and x + 4 of a block, short of the last two bits of their shift. */
static INLINE int16x8_t two_columns(const int16x8_t weights[4], const int16x8_t in[8], int block,
                                    int x) {
    idct_terms left = terms_of(weights, in, block, x), right = terms_of(weights, in, block, 3 - x);
    return vsubhn_high_s32(vaddhn_s32(left.even, left.odd), right.even, right.odd);
}

/* Along four rows of each block. */
static INLINE void second_pass(const int16x8_t weights[4], const idct_quarter sides[2],
                               uint8_t *out, ptrdiff_t stride) {
    int16x8_t in[8];
    take_rows(sides, in);

    enum { SHIFT = RF_IDCT_SECOND_SHIFT - 16 };
    uint8x16_t columns[4];
    UNROLLED for (int x = 0; x < 4; x++) {
        columns[x] = vqshrun_high_n_s16(vqshrun_n_s16(two_columns(weights, in, 0, x), SHIFT),
                                        two_columns(weights, in, 1, x), SHIFT);
    }
    uint8x16x2_t left = vtrnq_u8(columns[0], columns[1]), right = vtrnq_u8(columns[2], columns[3]);
    UNROLLED for (int y = 0; y < 2; y++) {
        uint16x8x2_t rows =
            vtrnq_u16(vreinterpretq_u16_u8(left.val[y]), vreinterpretq_u16_u8(right.val[y]));
        vst1q_u8(out + y * stride, vreinterpretq_u8_u16(rows.val[0]));
        vst1q_u8(out + (y + 2) * stride, vreinterpretq_u8_u16(rows.val[1]));
    }
}

static SCHEDULED_LATE bool idct_neon(rf_block_pair *pairs, int32_t count,
                                     const rf_block_pair *quantizers, uint8_t *out,
                                     ptrdiff_t stride) {
    int16x8_t weights[4];
    UNROLLED for (int i = 0; i < 4; i++) {
        weights[i] = vld1q_s16(RF_IDCT_WEIGHTS[i]);
    }
    uint16x8_t magnitudes = vdupq_n_u16(0);
    for (rf_block_pair *pair = pairs; pair < pairs + count; pair++, out += 2 * RF_BLOCK_SIDE) {
        idct_quarter quarters[2][2];
        UNROLLED for (int side = 0; side < 2; side++) {
            int at = side * RF_BLOCK_AREA;
            magnitudes |= first_pass(weights, pair->at + at, quantizers->at + at,
                                     &quarters[0][side], &quarters[1][side]);
        }
        UNROLLED for (int half = 0; half < 2; half++) {
            second_pass(weights, quarters[half], out + 4 * half * stride, stride);
        }
    }
    return vmaxvq_u16(magnitudes) < RF_IDCT_LIMIT;
}

/* Four outputs of a reduced IDCT, on the full one's scale. Where there are two, they come twice. */
static INLINE void reduced_pass(const int16x8_t in[8], int block, int halvings, int32x4_t out[4]) {
    int side = RF_BLOCK_SIDE >> halvings;
    UNROLLED for (int at = 0; at < side / 2; at++) {
        const int32_t *weights = RF_REDUCED_WEIGHTS[halvings][at];
        int32x4_t terms[2] = {vmulq_n_s32(vmovl_s16(half_of(in[0], block)), weights[0])};
        UNROLLED for (int i = 1; i < RF_BLOCK_SIDE; i++) {
            if (weights[i])
                terms[i % 2] =
                    vmlal_n_s16(terms[i % 2], half_of(in[i], block), (int16_t)weights[i]);
        }
        out[at] = (terms[0] + terms[1]) >> halvings;
        out[side - 1 - at] = (terms[0] - terms[1]) >> halvings;
    }
    if (side == 2)
        out[2] = out[0], out[3] = out[1];
}

static INLINE bool reduced_idct(rf_block_pair *pairs, int32_t count,
                                const rf_block_pair *quantizers, int halvings, uint8_t *out,
                                ptrdiff_t stride) {
    const uint8x16_t by_rows = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    int side = RF_BLOCK_SIDE >> halvings;
    uint16x8_t magnitudes = vdupq_n_u16(0);
    for (rf_block_pair *pair = pairs; pair < pairs + count; pair++) {
        idct_quarter sides[2];
        int16x8_t in[8];
        int32x4_t sums[4];
        UNROLLED for (int half = 0; half < 2; half++) {
            take_columns(pair->at + half * RF_BLOCK_AREA, quantizers->at + half * RF_BLOCK_AREA,
                         in);
            UNROLLED for (int i = 0; i < RF_BLOCK_SIDE; i++) {
                magnitudes |= vreinterpretq_u16_s16(vabsq_s16(in[i]));
            }
            UNROLLED for (int block = 0; block < 2; block++) {
                reduced_pass(in, block, halvings, sums);
                magnitudes |= store_two_rows(sides[half].at[block], sums[0], sums[1]);
                magnitudes |= store_two_rows(sides[half].at[block] + 8, sums[2], sums[3]);
            }
        }
        take_rows(sides, in);
        UNROLLED for (int block = 0; block < 2; block++, out += side) {
            reduced_pass(in, block, halvings, sums);
            int16x8_t left = vshrn_high_n_s32(vshrn_n_s32(sums[0], 16), sums[1], 16);
            int16x8_t right = vshrn_high_n_s32(vshrn_n_s32(sums[2], 16), sums[3], 16);
            enum { SHIFT = RF_IDCT_SECOND_SHIFT - 16 };
            uint8x16_t rows =
                vqtbl1q_u8(vqshrun_high_n_s16(vqshrun_n_s16(left, SHIFT), right, SHIFT), by_rows);
            UNROLLED for (int y = 0; y < side; y++) {
                memcpy(out + y * stride, (const uint8_t *)&rows + 4 * y, side);
            }
        }
    }
    return vmaxvq_u16(magnitudes) < RF_IDCT_LIMIT;
}

static bool idct_4x4_neon(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                          uint8_t *out, ptrdiff_t stride) {
    return reduced_idct(pairs, count, quantizers, 1, out, stride);
}

static bool idct_2x2_neon(rf_block_pair *pairs, int32_t count, const rf_block_pair *quantizers,
                          uint8_t *out, ptrdiff_t stride) {
    return reduced_idct(pairs, count, quantizers, 2, out, stride);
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
            ptrdiff_t at = x + half * RF_COLOR_BATCH / 2;
            UNROLLED for (int i = 0; i < 2; i++) {
                uint8x8_t near = vld1_u8(rows.near[i] + at);
                if (half_height) {
                    int16x8_t sum = blend_down(near, vld1_u8(rows.far[i] + at));
                    chroma[i] = vshrq_n_s16(vaddq_s16(sum, bias), 2);
                } else {
                    chroma[i] = vreinterpretq_s16_u16(vsubl_u8(near, vdup_n_u8(128)));
                }
            }
            to_rgb(vmovl_u8(vld1_u8(rows.luma + at)), chroma[0], chroma[1], rgb[half]);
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
    .idct = {idct_neon, idct_4x4_neon, idct_2x2_neon},
    .convert_gray = convert_gray_neon,
    .convert_full = convert_full_neon,
    .convert_half_height = convert_half_height_neon,
    .convert_half_width = convert_half_width_neon,
};
#endif
