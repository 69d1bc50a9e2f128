/* Huffman decoding, written once and compiled into each table of kernels.
 *
 * The only branch for each lookup is the one that leaves the block. Long codes, bad codes and
 * blocks without an end symbol all take it too, and are told apart afterwards. */
#pragma once

#include "image/jpeg/scan.h"

#define RF_ENTROPY static inline __attribute__((always_inline))
#define RF_RARELY(condition) __builtin_expect(!!(condition), 0)

enum { LAST_COEFFICIENT = RF_BLOCK_AREA - 1 };

/* By zigzag position, plus any step. What falls outside the block lands on its DC coefficient,
 * which is written last. */
#define SLOTS(a, b, c, d, e, f, g, h)                                                              \
    RF_SLOT(a), RF_SLOT(b), RF_SLOT(c), RF_SLOT(d), RF_SLOT(e), RF_SLOT(f), RF_SLOT(g), RF_SLOT(h)
static const uint8_t ZIGZAG_SLOTS[RF_BLOCK_AREA + UINT8_MAX] = {
    SLOTS(0, 1, 8, 16, 9, 2, 3, 10),       SLOTS(17, 24, 32, 25, 18, 11, 4, 5),
    SLOTS(12, 19, 26, 33, 40, 48, 41, 34), SLOTS(27, 20, 13, 6, 7, 14, 21, 28),
    SLOTS(35, 42, 49, 56, 57, 50, 43, 36), SLOTS(29, 22, 15, 23, 30, 37, 44, 51),
    SLOTS(58, 59, 52, 45, 38, 31, 39, 46), SLOTS(53, 60, 61, 54, 47, 55, 62, 63),
};
#undef SLOTS

/* Makes all 64 bits of the window true, and allows 56 to be consumed. Two lookups take at most
 * 44, so the next index can be taken before the next refill, and need not wait for it. */
RF_ENTROPY void refill(rf_bit_reader *reader) {
    reader->window |= __builtin_bswap64(rf_load_u64(reader->next)) >> reader->count;
    reader->next += (reader->count ^ 63) / 8;
    reader->count |= 56;
}

RF_ENTROPY size_t peek(const rf_bit_reader *reader, int32_t bits) {
    return reader->window >> (64 - bits);
}

RF_ENTROPY void consume(rf_bit_reader *reader, uint64_t bits) {
    reader->window <<= bits;
    reader->count -= bits;
}

/* The final `size` of the next `bits`. */
RF_ENTROPY int32_t value_bits(const rf_bit_reader *reader, uint32_t bits, uint32_t size) {
    return (int32_t)((uint32_t)(reader->window >> (-bits & 63)) & ((1u << size) - 1));
}

/* Consumes one code, and returns its symbol, or -1 if there is no such code. A code under its
 * length's limit and no shorter one's is one that was assigned, so it has a symbol. */
RF_ENTROPY int32_t read_symbol(rf_bit_reader *reader, const rf_huffman_code *code) {
    int32_t bits = (int32_t)peek(reader, RF_MAX_CODE_BITS), shorter = 0;
    for (int32_t i = 0; i < RF_MAX_CODE_BITS; i++)
        shorter += bits >= code->limits[i];
    if (shorter == RF_MAX_CODE_BITS)
        return -1;
    consume(reader, shorter + 1);
    return code->spec.symbols[(bits >> (RF_MAX_CODE_BITS - 1 - shorter)) + code->offsets[shorter]];
}

RF_ENTROPY int32_t read_value(rf_bit_reader *reader, uint32_t bits, uint32_t size) {
    int32_t value = rf_signed_value(value_bits(reader, bits, size), (int32_t)size);
    consume(reader, bits);
    return value;
}

RF_ENTROPY bool read_dc(rf_bit_reader *reader, const rf_dc_table *table, int32_t *predictor) {
    rf_dc_entry entry = table->entries[peek(reader, RF_DC_BITS)];
    refill(reader);
    if (RF_RARELY(!entry.bits)) {
        int32_t size = read_symbol(reader, &table->code);
        if (size < 0)
            return false;
        entry = (rf_dc_entry){size, size};
    }
    *predictor += read_value(reader, entry.bits, entry.size);
    return true;
}

/* Stores an entry's values if `keep`. Moves past it unless it reaches the end of the block. */
RF_ENTROPY bool take_pair(rf_bit_reader *reader, const rf_pair_entry *entry, size_t *position,
                          bool keep, int16_t *block) {
    size_t bits = entry->bits, last = *position + entry->step;
    if (keep) {
        block[ZIGZAG_SLOTS[*position + entry->first_step]] = entry->first_value;
        block[ZIGZAG_SLOTS[last]] =
            (int16_t)(value_bits(reader, bits, entry->last_size) + entry->last_bias);
    }
    if (last >= LAST_COEFFICIENT)
        return false;
    consume(reader, bits);
    *position = last;
    return true;
}

/* Reads the rest of a block, after the coefficient at `position`, which is not the last. */
RF_ENTROPY bool read_ac(rf_bit_reader *reader, const rf_ac_table *table, size_t position, bool keep,
                        int16_t *block) {
    do {
        const rf_pair_entry *entry;
        do {
            entry = &table->pairs[peek(reader, RF_PAIR_BITS)];
            refill(reader);
            if (!take_pair(reader, entry, &position, keep, block))
                break;
            entry = &table->pairs[peek(reader, RF_PAIR_BITS)];
        } while (take_pair(reader, entry, &position, keep, block));

        if (entry->bits) {
            /* If the first symbol fills the block, the bits after it are the next block's. */
            bool only_first = position + entry->first_step >= LAST_COEFFICIENT;
            consume(reader, only_first ? entry->first_bits : entry->bits);
            position += only_first ? entry->first_step : entry->step;
            break;
        }
        refill(reader);
        int32_t symbol = read_symbol(reader, &table->code), size = rf_symbol_size(symbol);
        if (symbol < 0 || size > RF_MAX_AC_SIZE)
            return false;
        position += rf_symbol_step(symbol);
        int32_t value = read_value(reader, size, size);
        if (keep)
            block[ZIGZAG_SLOTS[position]] = (int16_t)value;
    } while (position < LAST_COEFFICIENT);
    return position - RF_BLOCK_AREA >= RF_STEP_END - RF_BLOCK_AREA; /* No run passed the end. */
}

RF_ENTROPY bool take_skip(rf_bit_reader *reader, const rf_skip_entry *entry, size_t *position) {
    if (*position + entry->step >= LAST_COEFFICIENT)
        return false;
    consume(reader, entry->bits);
    *position += entry->step;
    return true;
}

RF_ENTROPY bool skip_ac(rf_bit_reader *reader, const rf_ac_table *table) {
    size_t position = 0;
    const rf_skip_entry *entry;
    do {
        entry = &table->skips[peek(reader, RF_SKIP_BITS)];
        refill(reader);
        if (!take_skip(reader, entry, &position))
            break;
        entry = &table->skips[peek(reader, RF_SKIP_BITS)];
    } while (take_skip(reader, entry, &position));

    if (entry->step < RF_STEP_END || position + entry->step - RF_STEP_END >= LAST_COEFFICIENT)
        return read_ac(reader, table, position, false, NULL);
    consume(reader, entry->bits);
    return true;
}

RF_ENTROPY int32_t read_mcus(rf_scan *scan, int32_t first, int32_t most, bool keep) {
    rf_bit_reader reader = scan->reader;
    const rf_mcu_block *end = scan->blocks + scan->block_count;
    int32_t mcu = first;
    for (; mcu < first + most && reader.next <= scan->safe; mcu++) {
        for (const rf_mcu_block *block = scan->blocks; block < end; block++) {
            int32_t *predictor = &scan->predictors[block->component];
            if (RF_RARELY(!read_dc(&reader, block->dc, predictor)))
                return 0;
            if (keep && block->strip) {
                int16_t *out = rf_block_at(block->strip, mcu * block->per_mcu + block->column);
                if (RF_RARELY(!read_ac(&reader, block->ac, 0, true, out)))
                    return 0;
                out[0] = (int16_t)*predictor;
            } else if (RF_RARELY(!skip_ac(&reader, block->ac))) {
                return 0;
            }
        }
    }
    scan->reader = reader;
    return mcu - first;
}

RF_ENTROPY int32_t decode_mcus_loop(rf_scan *scan, int32_t first, int32_t most) {
    return read_mcus(scan, first, most, true);
}

RF_ENTROPY int32_t skip_mcus_loop(rf_scan *scan, int32_t most) {
    return read_mcus(scan, 0, most, false);
}
