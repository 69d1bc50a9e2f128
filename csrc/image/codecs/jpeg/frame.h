/* A progressive JPEG, or a baseline one with one interleaved scan, as its header describes it. */
#pragma once

#include <stdbool.h>

#include "core/bytes.h"

enum {
    RF_JPEG_COMPONENTS = 3,
    RF_JPEG_TABLES = 2, /* Of each kind, DC and AC. */
    RF_BLOCK_SIDE = 8,
    RF_BLOCK_AREA = 64,
    RF_MAX_CODE_BITS = 16,
};

/* A Huffman table as the file has it. Not to be trusted. */
typedef struct {
    uint8_t counts[RF_MAX_CODE_BITS]; /* Of the codes of 1 bit, 2 bits and so on. */
    uint8_t symbols[256];
} rf_huffman_spec;

typedef struct {
    int32_t dc_table, ac_table; /* Below RF_JPEG_TABLES, if the frame is baseline. */
    const uint16_t *quantizers; /* RF_BLOCK_AREA of them, row by row. */
    int32_t id;                 /* What scans call it. */
} rf_jpeg_component;

typedef struct {
    int32_t component_count;  /* 1 for grey, 3 for YCbCr. */
    int32_t x_shift, y_shift; /* 1 where chroma has half of luma's resolution, otherwise 0. */
    rf_jpeg_component components[RF_JPEG_COMPONENTS];
    rf_huffman_spec dc_specs[RF_JPEG_TABLES], ac_specs[RF_JPEG_TABLES]; /* Set if used. */
    int32_t restart_interval;                                           /* In MCUs. 0 for none. */
    rf_bytes scan; /* From the first coded byte to the end of the file's extent. */
    bool lacks_end_marker;
    bool progressive; /* Its codes and restart intervals are then in its rf_scan_script. */
} rf_jpeg_frame;
