#include "image/codecs/jpeg/progressive/kernels.h"

#if defined(__x86_64__)
#include "image/codecs/jpeg/progressive/loops.h"
#include "image/kernels/x86/avx2.h"

/* For each coefficient of a pair: the byte of its block's mask that has its bit, and that bit. */
static rf_block_pair mask_bytes, mask_bits;

__attribute__((constructor)) static void locate_mask_bits(void) {
    for (int32_t i = 0; i < 2 * RF_BLOCK_AREA; i++) {
        int32_t place = i / 2;
        rf_block_at(&mask_bytes, i % 2)[ZIGZAG_SLOTS[place]] = (int16_t)(place / 8);
        rf_block_at(&mask_bits, i % 2)[ZIGZAG_SLOTS[place]] = (int16_t)(1 << place % 8);
    }
}

/* Moves each coefficient that has its bit in `masks` away from zero, and clears the masks. */
static AVX2_INLINE void apply_corrections(rf_block_pair *pair, uint64_t *masks, __m256i scale) {
    __m256i both = _mm256_permute4x64_epi64(load_twice(masks), _MM_SHUFFLE(1, 1, 0, 0));
    masks[0] = masks[1] = 0;
    _Pragma("GCC unroll 8") for (int at = 0; at < 2 * RF_BLOCK_AREA; at += VECTOR_BYTES / 2) {
        __m256i bits = _mm256_and_si256(_mm256_shuffle_epi8(both, load(mask_bytes.at + at)),
                                        load(mask_bits.at + at));
        __m256i values = load(pair->at + at);
        __m256i steps = _mm256_sign_epi16(_mm256_sign_epi16(scale, bits), values);
        store(pair->at + at, _mm256_add_epi16(values, steps));
    }
}

/* A run may start or end in the middle of a pair. The other block's mask is then clear. */
static AVX2 int32_t decode_refinement_pdep(rf_scan_reader *reader, const rf_block_row *row,
                                           int32_t block, int32_t end) {
    end = refine_ac_loop(reader, row, block, end, KEEP, BY_PDEP);
    __m256i scale = _mm256_set1_epi16((int16_t)(1 << reader->header->shift));
    for (int32_t i = (block - row->kept.start) / 2; 2 * i < end - row->kept.start; i++)
        apply_corrections(&row->pairs[i], &row->corrections[2 * i], scale);
    return end;
}

RF_DEFINE_UNIT_LOOP(AVX2, begin_dc, begin_dc_loop(reader, rows, unit, end))
RF_DEFINE_UNIT_LOOP(AVX2, refine_dc, refine_dc_loop(reader, rows, unit, end))
RF_DEFINE_UNIT_LOOP(AVX2, skip_first, begin_ac_loop(reader, rows, unit, end, SKIP))
RF_DEFINE_UNIT_LOOP(AVX2, decode_first, begin_ac_loop(reader, rows, unit, end, KEEP))
RF_DEFINE_UNIT_LOOP(AVX2, skip_refinement, refine_ac_loop(reader, rows, unit, end, SKIP, BY_LIST))
RF_DEFINE_UNIT_LOOP(AVX2, decode_refinement, refine_ac_loop(reader, rows, unit, end, KEEP, BY_LIST))
RF_DEFINE_UNIT_LOOP(AVX2, skip_refinement_pdep,
                    refine_ac_loop(reader, rows, unit, end, SKIP, BY_PDEP))

const rf_progressive_kernels rf_progressive_kernels_avx2 = {
    .read_dc = {begin_dc, refine_dc},
    .skip_ac = {skip_first, skip_refinement},
    .decode_ac = {decode_first, decode_refinement},
};

const rf_progressive_kernels rf_progressive_kernels_pdep = {
    .read_dc = {begin_dc, refine_dc},
    .skip_ac = {skip_first, skip_refinement_pdep},
    .decode_ac = {decode_first, decode_refinement_pdep},
};
#endif
