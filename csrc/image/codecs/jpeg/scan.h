/* The coded data of a scan, read MCU by MCU. */
#pragma once

#include "image/codecs/jpeg/block.h"
#include "image/codecs/jpeg/huffman.h"

enum {
    RF_MCU_BLOCKS = 6,

    /* Every symbol advances, so a block has at most 64, each of under 32 bits whatever the data.
     * The reader looks up to 16 bytes further. */
    RF_MCU_REACH = RF_MCU_BLOCKS * RF_BLOCK_AREA * 4 + 16,
    RF_SCAN_BYTES = 6 << 10,
};

typedef struct {
    uint64_t buffer;     /* The coming bits, from the top down. */
    uint64_t count;      /* How many of them lie before `next`. Below 64. */
    const uint8_t *next; /* Within the scan's buffer. */
} rf_bit_reader;

/* One of the blocks of an MCU. */
typedef struct {
    const rf_dc_table *dc;
    const rf_ac_table *ac;
    int32_t component;
    /* In the nth MCU of a run, it is block n * per_mcu + column of `strip`. NULL to drop it. */
    rf_block_pair *strip;
    int32_t per_mcu, column;
} rf_mcu_block;

typedef struct {
    const struct rf_jpeg_kernels *kernels;
    rf_mcu_block blocks[RF_MCU_BLOCKS];
    int32_t block_count;
    int32_t predictors[RF_JPEG_COMPONENTS];
    int32_t restart_interval, until_restart, restarts;

    /* Bytes go from `stuffed` to `buffer` a few thousand at a time, without the zero that follows
     * each 0xFF, and stop at a marker. The reader then need test for neither. */
    rf_bytes stuffed;
    bool at_marker;
    size_t unstuffed; /* Bytes that have come to `buffer` so far. */
    rf_bit_reader reader;
    const uint8_t *end;  /* Of the data in `buffer`. Within RF_SCAN_BYTES. */
    const uint8_t *safe; /* An MCU may be read while reader.next is no further than this. */
    uint8_t buffer[RF_SCAN_BYTES + 8 + RF_MCU_REACH];
} rf_scan;

/* The caller then adds the blocks. */
void rf_scan_start(rf_scan *scan, const rf_jpeg_frame *frame,
                   const struct rf_jpeg_kernels *kernels);

/* Reads a run of `count` MCUs, at most a row. If `keep`, their coefficients go to the strips,
 * which must be zero. False when the data is damaged or unusual. */
bool rf_scan_read(rf_scan *scan, int32_t count, bool keep);

size_t rf_scan_bits_read(const rf_scan *scan);

/* Whether the image's end marker comes next. */
bool rf_scan_is_at_end(const rf_scan *scan);

/* All that is needed to go on from between these two MCUs. 0 if it does not fit. */
uint64_t rf_scan_seek_point(const rf_scan *scan);

/* Jumps ahead to a seek point that was taken after `mcus` MCUs. One from another scan gives false
 * or wrong coefficients, but no access out of bounds. */
bool rf_scan_jump(rf_scan *scan, uint64_t seek_point, int32_t mcus);
