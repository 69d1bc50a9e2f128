#include "image/codecs/png/huffman.h"

enum { LONGEST = RF_DEFLATE_LONGEST_CODE, LENGTH_SYMBOLS = 29, DISTANCE_SYMBOLS = 30 };

static uint32_t value_entry(uint32_t value, uint32_t length, uint32_t extra_bits) {
    return value << RF_ENTRY_VALUE_SHIFT | length << RF_ENTRY_CODE_SHIFT | (length + extra_bits);
}

static uint32_t literal_entry(uint32_t literal, uint32_t length) {
    return literal << 8 | 1 << RF_ENTRY_COUNT_SHIFT | length;
}

/* The values and extra bits are those of RFC 1951, section 3.2.5. */
static inline uint32_t entry_of(rf_deflate_alphabet alphabet, uint32_t symbol, uint32_t length) {
    if (alphabet == RF_CODE_LENGTHS)
        return value_entry(symbol, length, 0);
    if (alphabet == RF_DISTANCES) {
        if (symbol >= DISTANCE_SYMBOLS)
            return RF_ENTRY_MISSING;
        uint32_t extra = symbol < 2 ? 0 : symbol / 2 - 1;
        return value_entry(1 + ((symbol - 2 * extra) << extra), length, extra);
    }
    if (symbol < RF_DEFLATE_END_SYMBOL)
        return literal_entry(symbol, length);
    if (symbol == RF_DEFLATE_END_SYMBOL)
        return RF_ENTRY_END | length;
    symbol -= RF_DEFLATE_END_SYMBOL + 1;
    if (symbol >= LENGTH_SYMBOLS - 1)
        return symbol < LENGTH_SYMBOLS ? value_entry(258, length, 0) : RF_ENTRY_MISSING;
    uint32_t extra = symbol < 4 ? 0 : symbol / 4 - 1;
    return value_entry(3 + ((symbol - 4 * extra) << extra), length, extra);
}

/* A table's codes, bit-reversed as the stream has them, in the order of `symbols`. */
typedef struct {
    const rf_deflate_code *code;
    uint16_t reversed[RF_DEFLATE_MOST_SYMBOLS];
    uint16_t literal_ends[LONGEST + 1]; /* Among the codes of one length, literals come first. */
    int shortest_literal;
    uint32_t *table;
} table_maker;

/* Enters every sequence of `prefix`, which holds `count` literals, and one more of `length` bits.
 */
static inline void enter_last_literals(const table_maker *maker, uint32_t prefix, int count,
                                       uint32_t index, int length) {
    uint32_t used = prefix & RF_ENTRY_BITS, entry = prefix + literal_entry(0, length);
    for (int i = maker->code->starts[length], end = maker->literal_ends[length]; i < end; i++)
        maker->table[index | maker->reversed[i] << used] = entry | (uint32_t)maker->code->symbols[i]
                                                                       << (8 + 8 * count);
}

/* Enters every two and three literals whose codes take `total` bits together. */
static void enter_literal_runs(const table_maker *maker, int total) {
    const rf_deflate_code *code = maker->code;
    int shortest = maker->shortest_literal;
    for (int first = shortest; first <= total - shortest; first++) {
        for (int i = code->starts[first]; i < maker->literal_ends[first]; i++) {
            uint32_t one = literal_entry(code->symbols[i], first);
            enter_last_literals(maker, one, 1, maker->reversed[i], total - first);
            for (int second = shortest; second <= total - first - shortest; second++)
                for (int j = code->starts[second]; j < maker->literal_ends[second]; j++)
                    enter_last_literals(maker, one + literal_entry(code->symbols[j] << 8, second),
                                        2, maker->reversed[i] | maker->reversed[j] << first,
                                        total - first - second);
        }
    }
}

/* The table grows a bit at a time. Doubling it repeats what is there, and what takes just that many
 * bits then has one entry to replace. */
static void fill_table(const rf_deflate_code *code, uint32_t *table, int table_bits) {
    table_maker maker;
    maker.code = code;
    maker.table = table;
    maker.shortest_literal = LONGEST;
    table[0] = RF_ENTRY_MISSING;
    uint32_t reversed = 0;
    for (int length = 1; length <= table_bits; length++) {
        uint32_t half = 1u << (length - 1);
        memcpy(table + half, table, half * sizeof *table);
        int literal_end = code->starts[length];
        for (int i = code->starts[length]; i < code->starts[length + 1]; i++) {
            uint32_t entry = entry_of(code->alphabet, code->symbols[i], length);
            table[maker.reversed[i] = (uint16_t)reversed] = entry;
            literal_end += (entry & RF_ENTRY_LITERALS) != 0;
            /* Adds one from the top: sets the highest clear bit, and clears those above it. */
            uint32_t carry = 1u << (31 - __builtin_clz((reversed ^ (2 * half - 1)) | 1));
            reversed = (reversed & (carry - 1)) | carry;
        }
        maker.literal_ends[length] = (uint16_t)literal_end;
        if (literal_end > code->starts[length])
            maker.shortest_literal = RF_MIN(maker.shortest_literal, length);
        enter_literal_runs(&maker, length);
    }
}

bool rf_deflate_code_build(rf_deflate_code *code, rf_deflate_alphabet alphabet,
                           const uint8_t *lengths, int count, uint32_t *table, int table_bits) {
    uint16_t counts[LONGEST + 1] = {0}, next[LONGEST + 1];
    for (int symbol = 0; symbol < count; symbol++)
        counts[lengths[symbol]]++;
    int32_t unused = 1;
    code->alphabet = alphabet;
    code->starts[0] = 0;
    code->starts[1] = counts[0];
    for (int length = 1; length <= LONGEST; length++) {
        unused = 2 * unused - counts[length];
        code->starts[length + 1] = code->starts[length] + counts[length];
    }
    int used = count - counts[0];
    if (unused && !(alphabet == RF_DISTANCES && used <= 1 && used == counts[1]))
        return false;
    memcpy(next, code->starts, sizeof next);
    for (int symbol = 0; symbol < count; symbol++)
        code->symbols[next[lengths[symbol]]++] = (uint16_t)symbol;
    fill_table(code, table, table_bits);
    return true;
}

uint32_t rf_deflate_code_find(const rf_deflate_code *code, uint64_t bits) {
    uint32_t rank = 0; /* Among the codes of this length and the prefixes of longer ones. */
    for (int length = 1; length <= LONGEST; length++, bits >>= 1) {
        uint32_t start = code->starts[length], count = code->starts[length + 1] - start;
        rank = 2 * rank + (bits & 1);
        if (rank < count)
            return entry_of(code->alphabet, code->symbols[start + rank], length);
        rank -= count;
    }
    return RF_ENTRY_MISSING;
}
