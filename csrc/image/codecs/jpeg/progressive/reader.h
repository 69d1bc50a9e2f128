/* The coded data of one progressive scan, read a run of units at a time. A unit is an MCU if the
 * scan has several components, and otherwise a block. */
#pragma once

#include "image/codecs/jpeg/kernels.h"
#include "image/codecs/jpeg/progressive/codes.h"

enum {
    /* Every symbol advances, so a unit has at most 64. Whatever the data, they take under 32 bits
     * each, correction bits included. The loops look up to 16 bytes further. */
    RF_UNIT_REACH = RF_BLOCK_AREA * 4 + 16,
    RF_READER_BYTES = 2 << 10,
};

/* What the scans so far have told of one row of a component's blocks. */
typedef struct {
    /* For each block of the row. A mask has a bit for each coefficient, in zigzag order. */
    int16_t *dc;
    uint64_t *nonzero;

    /* For the blocks that are kept. */
    rf_span kept;
    rf_block_pair *pairs;  /* The AC coefficients. */
    uint64_t *corrections; /* Masks, for a kernel's own use. Padded to whole pairs. */
} rf_block_row;

/* One of the blocks of a unit. In unit n, it is block n * per_unit + column of its row. */
typedef struct {
    int32_t row; /* Counted from the one that the loop is given. */
    int32_t per_unit, column;
    int32_t member; /* Its component's place in the scan. */
} rf_unit_block;

typedef struct rf_scan_reader rf_scan_reader;

/* Reads units from `unit` up to `end`, while reader->safe allows. Returns the unit that it stopped
 * before, or -1 for a bad code. */
typedef int32_t rf_unit_loop(rf_scan_reader *reader, const rf_block_row *rows, int32_t unit,
                             int32_t end);

struct rf_scan_reader {
    const rf_scan_header *header;
    const rf_jpeg_kernels *kernels;
    rf_unit_block blocks[RF_MCU_BLOCKS];
    int32_t block_count;
    rf_code_table *tables; /* By place in the scan. */

    int32_t predictors[RF_JPEG_COMPONENTS];
    int32_t ended_blocks; /* Those to come that an end-of-band run has covered. */
    int32_t until_restart, restarts;

    /* Bytes go from `stuffed` to `buffer` a few thousand at a time, without the zero that follows
     * each 0xFF, and stop at a marker. These three count bits of the buffer. */
    rf_bytes stuffed;
    size_t position, end;
    size_t safe; /* A unit may start no further than this, which is within RF_READER_BYTES. */
    uint8_t buffer[RF_READER_BYTES + RF_UNIT_REACH];
};

/* The caller then adds the blocks. False when `scratch` has no room. */
bool rf_scan_reader_start(rf_scan_reader *reader, const rf_scan_header *header,
                          const rf_jpeg_kernels *kernels, rf_arena *scratch);

/* Reads units up to `end`, within one row. False when the data is damaged or unusual. */
bool rf_scan_reader_read(rf_scan_reader *reader, rf_unit_loop *loop, const rf_block_row *rows,
                         int32_t unit, int32_t end);

/* Whether only the padding of the last byte is left. */
bool rf_scan_reader_is_at_end(const rf_scan_reader *reader);
