/* Lookup tables for the Huffman codes of progressive scans. Each scan of each file has its own
 * code, so a table is small and quick to build: one symbol a lookup. */
#pragma once

#include "image/codecs/jpeg/progressive/script.h"

enum {
    RF_CODE_INDEX_BITS = 9,

    /* Each of these two runs leaves any band, even when it is taken modulo 64. */
    RF_RUN_END = 63,      /* The symbol starts a run of blocks that have no more new values. */
    RF_RUN_UNKNOWN = 127, /* The code is too long for the table, or invalid. */
};

typedef struct {
    uint8_t bits; /* Of the code and what follows it: at most 31. 0 with RF_RUN_UNKNOWN. */
    uint8_t run;  /* The zeros to pass. Sixteen zeros are a value of 0 after a run of 15. */
    uint8_t size; /* Of what follows the code: a value, a sign or the length of a run of blocks. */
    int8_t unit;  /* 0 if there is no value. Otherwise 1, or in a refinement the value's sign. */
} rf_code_entry;

typedef struct {
    rf_code_entry entries[1 << RF_CODE_INDEX_BITS];
    const rf_scan_header *scan;
    const uint8_t *code;
} rf_code_table;

/* `code` is one of the scan's. Both must outlive the table. */
void rf_code_table_build(rf_code_table *table, const rf_scan_header *scan, const uint8_t *code);

/* The entry for the code of any length at the top of `window`. Of 0 bits if there is none. */
__attribute__((cold)) rf_code_entry rf_code_table_search(const rf_code_table *table,
                                                         uint64_t window);
