#include "image/codecs/jpeg/progressive/kernels.h"

#include "core/cpu.h"
#include "image/codecs/jpeg/progressive/loops.h"

rf_set_bits_table rf_set_bits;

__attribute__((constructor)) static void list_set_bits(void) {
    for (size_t byte = 0; byte < 256; byte++)
        for (uint64_t place = 0; place < 8; place++)
            if (byte >> place & 1)
                rf_set_bits.places[byte] |= place << 8 * rf_set_bits.counts[byte]++;
}

RF_DEFINE_UNIT_LOOP(, begin_dc, begin_dc_loop(reader, rows, unit, end))
RF_DEFINE_UNIT_LOOP(, refine_dc, refine_dc_loop(reader, rows, unit, end))
RF_DEFINE_UNIT_LOOP(, skip_first, begin_ac_loop(reader, rows, unit, end, SKIP))
RF_DEFINE_UNIT_LOOP(, decode_first, begin_ac_loop(reader, rows, unit, end, KEEP))
RF_DEFINE_UNIT_LOOP(, skip_refinement, refine_ac_loop(reader, rows, unit, end, SKIP, BY_LIST))
RF_DEFINE_UNIT_LOOP(, decode_refinement, refine_ac_loop(reader, rows, unit, end, KEEP, BY_LIST))

const rf_progressive_kernels rf_progressive_kernels_plain = {
    .read_dc = {begin_dc, refine_dc},
    .skip_ac = {skip_first, skip_refinement},
    .decode_ac = {decode_first, decode_refinement},
};

const rf_progressive_kernels *rf_best_progressive_kernels(void) {
#if defined(__x86_64__)
    if (rf_cpu_has(RF_CPU_AVX2))
        return rf_cpu_has(RF_CPU_FAST_PDEP) ? &rf_progressive_kernels_pdep
                                            : &rf_progressive_kernels_avx2;
#endif
    return &rf_progressive_kernels_plain;
}
