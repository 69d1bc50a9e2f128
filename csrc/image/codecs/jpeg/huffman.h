/* Lookup tables for Huffman codes.
 *
 * Each lookup must wait for the one before it, so decoding takes as long as there are lookups.
 * Hence an entry covers several symbols, and only the last one's code need lie within the index:
 * the bits of its value may run on. */
#pragma once

#include <stdbool.h>

#include "image/codecs/jpeg/frame.h"

enum {
    /* Index widths. Together the tables must leave room in a 32 KiB first-level cache. */
    RF_DC_BITS = 8,
    RF_PAIR_BITS = 10,
    RF_SKIP_BITS = 12,

    /* The most bits in a value that 8-bit samples can give. */
    RF_MAX_DC_SIZE = 11,
    RF_MAX_AC_SIZE = 10,

    /* A step is how far symbols advance in zigzag order. Each of these two leaves any block. */
    RF_STEP_UNKNOWN = 127, /* The code is too long for the table, or invalid. */
    RF_STEP_END = 128,     /* Added by the end-of-block symbol. */
};

/* For decoding one code of any length. */
typedef struct {
    rf_huffman_spec spec;
    bool valid;
    /* By length - 1: the end of the codes that long, padded to 16 bits, and what to add to such a
     * code for its place among the symbols. */
    int32_t limits[RF_MAX_CODE_BITS], offsets[RF_MAX_CODE_BITS];
} rf_huffman_code;

typedef struct {
    uint8_t bits; /* Of code and value. 0 when the code is not in the table. */
    uint8_t size; /* Of the value. */
} rf_dc_entry;

/* Two AC symbols. A lone symbol is both the first, with a value of 0, and the last. */
typedef struct {
    /* The last value is `last_size` bits of the bit buffer, `last_shift` up, plus `last_bias`. */
    uint8_t last_shift, last_size;
    int16_t last_bias;
    uint8_t step; /* Of both. */
    uint8_t first_bits, first_step;
    int8_t first_value;
} rf_pair_entry;

/* As many AC symbols as fit, without their values. */
typedef struct {
    uint8_t bits[1 << RF_SKIP_BITS], steps[1 << RF_SKIP_BITS];
} rf_skip_table;

typedef struct {
    rf_dc_entry entries[1 << RF_DC_BITS];
    rf_huffman_code code;
} rf_dc_table;

typedef struct {
    rf_pair_entry pairs[1 << RF_PAIR_BITS];
    /* The bits of each pair, apart: the next lookup waits for them, and a plain index is faster. */
    uint8_t pair_bits[1 << RF_PAIR_BITS];
    rf_skip_table skips;
    rf_huffman_code code;
    bool has_skips; /* They are built only for an image that is cropped. */
    bool reused;    /* A second image has had this code. */
} rf_ac_table;

/* Kept from image to image. Start it as zeros. Most files have either the standard's AC codes or
 * codes of their own, so there is room for one file of each kind. */
typedef struct rf_huffman_tables {
    rf_dc_table dc[RF_JPEG_TABLES];
    rf_ac_table *ac[RF_JPEG_TABLES]; /* Those of the latest frame, among `kept`. */
    rf_ac_table kept[2 * RF_JPEG_TABLES];
} rf_huffman_tables;

/* Builds those that `frame` uses and that are not kept. False if one is not a valid code.
 * Blocks can be skipped only if `skips`. */
bool rf_huffman_prepare(rf_huffman_tables *tables, const rf_jpeg_frame *frame, bool skips);

static inline int32_t rf_symbol_size(int32_t symbol) {
    return symbol & 15;
}

/* Sixteen zeros are a value of size 0 after a run of 15. Any other such value ends the block. */
static inline int32_t rf_symbol_step(int32_t symbol) {
    return rf_symbol_size(symbol) || symbol == 0xF0 ? (symbol >> 4) + 1 : RF_STEP_END;
}

/* The value that `size` bits stand for. Those that start with 0 are the negative ones. */
static inline int32_t rf_signed_value(int32_t bits, int32_t size) {
    int32_t most = (1 << size) - 1;
    return bits - (most & (2 * bits - most) >> 31);
}
