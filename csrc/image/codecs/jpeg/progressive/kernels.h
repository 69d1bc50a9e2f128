/* The progressive decoder's inner loops. Every table gives the same coefficients. */
#pragma once

#include "image/codecs/jpeg/progressive/reader.h"

/* By whether the scan refines. An AC scan's blocks are skipped, which keeps only their masks, or
 * decoded. A run that is decoded must lie within the row's kept blocks. */
typedef struct {
    rf_unit_loop *read_dc[2], *skip_ac[2], *decode_ac[2];
} rf_progressive_kernels;

extern const rf_progressive_kernels rf_progressive_kernels_plain, rf_progressive_kernels_avx2,
    rf_progressive_kernels_pdep;

/* The fastest that this CPU runs. */
const rf_progressive_kernels *rf_best_progressive_kernels(void);

/* For each value of a byte: the places of its set bits, a byte for each, and how many they are. */
typedef struct {
    uint64_t places[256];
    uint8_t counts[256];
} rf_set_bits_table;

extern __attribute__((visibility("hidden"))) rf_set_bits_table rf_set_bits;
