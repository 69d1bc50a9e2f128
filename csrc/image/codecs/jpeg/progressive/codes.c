#include "image/codecs/jpeg/progressive/codes.h"

#include "image/codecs/jpeg/huffman.h"

static const rf_code_entry UNKNOWN = {.run = RF_RUN_UNKNOWN};

/* A value must fit 16 bits once shifted, or it could wrap to a zero that the masks do not show. */
static rf_code_entry entry_for(const rf_scan_header *scan, int32_t symbol, int32_t length,
                               bool next_bit) {
    int32_t size = rf_symbol_size(symbol), run = symbol >> 4;
    if (!scan->first)
        return (rf_code_entry){length + size, 0, size, 1};
    if (!size && run < 15)
        return (rf_code_entry){length + run, RF_RUN_END, run, 0};
    if (size > (scan->refines ? 1 : 15 - scan->shift))
        return UNKNOWN;
    return (rf_code_entry){length + size, run, size,
                           !size                        ? 0
                           : scan->refines && !next_bit ? -1
                                                        : 1};
}

static rf_code_entry *fill(rf_code_entry *entries, size_t count, rf_code_entry entry) {
    for (size_t i = 0; i < count; i++)
        memcpy(entries + i, &entry, sizeof entry);
    return entries + count;
}

/* Codewords count up from 0, and those of a valid code do not fill the table. */
void rf_code_table_build(rf_code_table *table, const rf_scan_header *scan, const uint8_t *code) {
    table->scan = scan;
    table->code = code;
    rf_code_entry *next = table->entries;
    const uint8_t *symbol = code + RF_MAX_CODE_BITS;
    bool has_signs = scan->refines; /* A sign must lie within the index. */
    for (int32_t length = 1; length <= RF_CODE_INDEX_BITS - has_signs; length++) {
        size_t count = 1 << (RF_CODE_INDEX_BITS - length);
        for (int32_t i = 0; i < code[length - 1]; i++, symbol++) {
            next = fill(next, count / 2, entry_for(scan, *symbol, length, false));
            next = fill(next, count - count / 2, entry_for(scan, *symbol, length, true));
        }
    }
    fill(next, (size_t)(table->entries + (1 << RF_CODE_INDEX_BITS) - next), UNKNOWN);
}

/* `rank` is below the count of codewords of its length, so it picks one of their symbols. */
rf_code_entry rf_code_table_search(const rf_code_table *table, uint64_t window) {
    const uint8_t *symbols = table->code + RF_MAX_CODE_BITS;
    uint64_t first = 0;
    for (int32_t length = 1; length <= RF_MAX_CODE_BITS; length++) {
        uint64_t count = table->code[length - 1], rank = (window >> (64 - length)) - first;
        if (rank < count)
            return entry_for(table->scan, symbols[rank], length, window >> (63 - length) & 1);
        symbols += count;
        first = 2 * (first + count);
    }
    return UNKNOWN;
}
