/* Deflate's Huffman codes, as tables that the next bits of the stream index. */
#pragma once

#include <stdbool.h>

#include "core/bytes.h"

enum {
    RF_DEFLATE_LONGEST_CODE = 15,
    RF_DEFLATE_END_SYMBOL = 256,
    RF_DEFLATE_MOST_SYMBOLS = 288,
    RF_DEFLATE_MOST_TABLE_BITS = 12,
};

/* An entry's low six bits say how many bits of the stream it stands for, and the next two how many
 * literals. Those are in its upper three bytes. An entry with none has the fields below. */
enum {
    RF_ENTRY_BITS = 63,
    RF_ENTRY_COUNT_SHIFT = 6,
    RF_ENTRY_LITERALS = 3 << RF_ENTRY_COUNT_SHIFT,
    RF_ENTRY_CODE_SHIFT = 8,    /* Six bits: the length of the code, without its extra bits. */
    RF_ENTRY_END = 1 << 14,     /* Of the block. */
    RF_ENTRY_MISSING = 1 << 15, /* The code is too long for the table, or means nothing. */
    RF_ENTRY_VALUE_SHIFT = 16,  /* The value, to which the extra bits are added. */
};

typedef enum { RF_CODE_LENGTHS, RF_LITERALS_AND_LENGTHS, RF_DISTANCES } rf_deflate_alphabet;

/* The symbols in the order of their codes, for finding those that a table has no room for. */
typedef struct {
    rf_deflate_alphabet alphabet;
    uint16_t starts[RF_DEFLATE_LONGEST_CODE + 2]; /* In `symbols`, of the codes of each length. */
    uint16_t symbols[RF_DEFLATE_MOST_SYMBOLS];
} rf_deflate_code;

/* Fills 2^table_bits entries. `lengths` has one of 0 to 15 for each symbol. False where zlib
 * refuses the code: it must use up every sequence of bits, unless it is of at most one distance. */
bool rf_deflate_code_build(rf_deflate_code *code, rf_deflate_alphabet alphabet,
                           const uint8_t *lengths, int count, uint32_t *table, int table_bits);

/* The entry for the one symbol that `bits` start with. RF_ENTRY_MISSING if there is none. */
uint32_t rf_deflate_code_find(const rf_deflate_code *code, uint64_t bits);
