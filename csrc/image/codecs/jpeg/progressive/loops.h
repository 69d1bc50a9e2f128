/* Huffman decoding of the four kinds of scan, written once and compiled into each table of kernels.
 *
 * The only state of the bit reader is a position. The window is loaded afresh for each symbol, but
 * the next index is taken from the old one, and so need not wait for the load. As in baseline
 * scans, one branch leaves the band for every reason, and the reasons are told apart afterwards. */
#pragma once

#include "image/codecs/jpeg/entropy_loops.h"
#include "image/codecs/jpeg/progressive/kernels.h"

#define RF_DEFINE_UNIT_LOOP(attributes, name, call)                                                \
    static attributes int32_t name(rf_scan_reader *reader, const rf_block_row *rows, int32_t unit, \
                                   int32_t end) {                                                  \
        return call;                                                                               \
    }

typedef enum { SKIP, KEEP } block_use;
typedef enum { BY_LIST, BY_PDEP } zero_search;

enum { WINDOW_BITS = 57 /* The fewest that are true. */ };

RF_ENTROPY uint64_t window_at(const rf_scan_reader *reader, size_t position) {
    return __builtin_bswap64(rf_load_u64(reader->buffer + position / 8)) << position % 8;
}

/* With all 64 bits true. */
RF_ENTROPY uint64_t full_window_at(const rf_scan_reader *reader, size_t position) {
    return window_at(reader, position) | reader->buffer[position / 8 + 8] >> (8 - position % 8);
}

/* `count` is below 64. */
RF_ENTROPY uint64_t top_bits(uint64_t window, size_t count) {
    return window >> 1 >> (count ^ 63);
}

RF_ENTROPY const rf_code_entry *look_up(const rf_code_table *table, uint64_t window) {
    return &table->entries[window >> (64 - RF_CODE_INDEX_BITS)];
}

RF_ENTROPY int32_t bits_after_code(uint64_t window, const rf_code_entry *entry) {
    return (int32_t)((uint32_t)(window >> (-entry->bits & 63)) & ((1u << entry->size) - 1));
}

/* Bands fill up or end unpredictably, so this must not become a branch for each. */
RF_ENTROPY bool stopped_early(const rf_code_entry *entry, bool is_full) {
    return (entry->run ^ RF_RUN_END) & ((int32_t)is_full - 1);
}

/* Replaces an entry that left the band, but is no end symbol. False unless its code was only too
 * long for the table. */
RF_ENTROPY bool search_further(const rf_code_table *table, uint64_t window,
                               const rf_code_entry **entry, rf_code_entry *found) {
    if ((*entry)->bits)
        return false;
    *found = rf_code_table_search(table, window);
    *entry = found;
    return found->bits;
}

/* Consumes the end symbol, unless the band is full. Returns the further blocks that it covers. */
RF_ENTROPY int32_t end_band(uint64_t window, const rf_code_entry *entry, bool is_full,
                            size_t *position) {
    int32_t wanted = (int32_t)is_full - 1;
    *position += entry->bits & wanted;
    return ((1 << entry->size) - 1 + bits_after_code(window, entry)) & wanted;
}

RF_ENTROPY int16_t *dc_of(const rf_block_row *rows, const rf_unit_block *block, int32_t unit) {
    return &rows[block->row].dc[unit * block->per_unit + block->column];
}

RF_ENTROPY int32_t begin_dc_loop(rf_scan_reader *reader, const rf_block_row *rows, int32_t unit,
                                 int32_t end) {
    size_t position = reader->position;
    uint64_t ahead = window_at(reader, position);
    const rf_unit_block *blocks_end = reader->blocks + reader->block_count;
    int32_t shift = reader->header->shift;
    for (; unit < end && position <= reader->safe; unit++) {
        for (const rf_unit_block *block = reader->blocks; block < blocks_end; block++) {
            const rf_code_table *table = &reader->tables[block->member];
            const rf_code_entry *entry = look_up(table, ahead);
            uint64_t window = window_at(reader, position);
            rf_code_entry found;
            if (RF_RARELY(!entry->bits) && !search_further(table, window, &entry, &found))
                return -1;
            ahead = window << entry->bits;
            position += entry->bits;
            int32_t *predictor = &reader->predictors[block->member];
            *predictor += rf_signed_value(bits_after_code(window, entry), entry->size);
            *dc_of(rows, block, unit) = (int16_t)((uint32_t)*predictor << shift);
        }
    }
    reader->position = position;
    return unit;
}

RF_ENTROPY int32_t refine_dc_loop(rf_scan_reader *reader, const rf_block_row *rows, int32_t unit,
                                  int32_t end) {
    size_t position = reader->position;
    const rf_unit_block *blocks_end = reader->blocks + reader->block_count;
    int32_t shift = reader->header->shift;
    for (; unit < end && position <= reader->safe; unit++, position += reader->block_count) {
        uint64_t window = window_at(reader, position);
        for (const rf_unit_block *block = reader->blocks; block < blocks_end; block++, window <<= 1)
            *dc_of(rows, block, unit) |= (int16_t)(window >> 63 << shift);
    }
    reader->position = position;
    return unit;
}

RF_ENTROPY int16_t *kept_block(const rf_block_row *row, int32_t block, block_use use) {
    return use == KEEP ? rf_block_at(row->pairs, (size_t)(block - row->kept.start)) : NULL;
}

/* A value is stored only at a `place` within the band. */
RF_ENTROPY int32_t begin_ac_loop(rf_scan_reader *reader, const rf_block_row *row, int32_t block,
                                 int32_t end, block_use use) {
    const rf_code_table *table = reader->tables;
    const size_t first = (size_t)reader->header->first, last = (size_t)reader->header->last;
    const int32_t scale = 1 << reader->header->shift;
    size_t position = reader->position;
    for (block += reader->ended_blocks; block < end && position <= reader->safe;) {
        int16_t *out = kept_block(row, block, use);
        uint64_t nonzero = 0, window = window_at(reader, position);
        const rf_code_entry *entry = look_up(table, window);
        rf_code_entry found;
        size_t next = first;
        for (;;) {
            for (size_t place; (place = next + entry->run) <= last; next = place + 1) {
                nonzero |= (uint64_t)entry->unit << place;
                if (use == KEEP)
                    out[ZIGZAG_SLOTS[place]] =
                        (int16_t)(rf_signed_value(bits_after_code(window, entry), entry->size) *
                                  scale);
                position += entry->bits;
                entry = look_up(table, window << entry->bits);
                window = window_at(reader, position);
            }
            if (!RF_RARELY(stopped_early(entry, next > last)))
                break;
            if (!search_further(table, window, &entry, &found))
                return -1;
        }
        row->nonzero[block] |= nonzero;
        block += 1 + end_band(window, entry, next > last, &position);
    }
    reader->position = position;
    reader->ended_blocks = RF_MAX(block - end, 0);
    return RF_MIN(block, end);
}

/* Spreads the low bits of `bits` over the set bits of `mask`. Only BY_PDEP calls it. Assembly,
 * because the intrinsic cannot stand in a function that plain kernels inline. */
RF_ENTROPY uint64_t deposit(uint64_t bits, uint64_t mask) {
#if defined(__x86_64__)
    __asm__("pdep %1, %0, %0" : "+r"(bits) : "r"(mask));
    return bits;
#else
    (void)bits, (void)mask;
    __builtin_unreachable();
#endif
}

RF_ENTROPY uint64_t reverse_bits(uint64_t bits) {
    bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
    bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
    bits = (bits & 0x0F0F0F0F0F0F0F0F) << 4 | (bits >> 4 & 0x0F0F0F0F0F0F0F0F);
    return __builtin_bswap64(bits);
}

/* The coefficients of a band that are still zero and have not been passed. A refinement's runs
 * count only these. There are at most 63, since no band has the DC coefficient. */
typedef struct {
    uint64_t mask;             /* BY_PDEP. */
    const uint8_t *next, *end; /* BY_LIST: their places. */
} zero_cursor;

typedef uint8_t zero_list[RF_BLOCK_AREA + 8];

RF_ENTROPY zero_cursor find_zeros(uint64_t mask, zero_list list, zero_search search) {
    if (search == BY_PDEP)
        return (zero_cursor){.mask = mask};
    uint8_t *end = list;
    _Pragma("GCC unroll 8") for (uint64_t i = 0; i < 8; i++) {
        uint8_t byte = (uint8_t)(mask >> 8 * i);
        uint64_t places = rf_set_bits.places[byte] + i * 0x0808080808080808;
        memcpy(end, &places, sizeof places);
        end += rf_set_bits.counts[byte];
    }
    return (zero_cursor){.next = list, .end = end};
}

/* Passes `run` zeros and the one after them, whose place it gives. False if there are too few. */
RF_ENTROPY bool pass_zeros(zero_cursor *zeros, size_t run, size_t *place, zero_search search) {
    if (search == BY_LIST) {
        if (run >= (size_t)(zeros->end - zeros->next))
            return false;
        *place = zeros->next[run];
        zeros->next += run + 1;
        return true;
    }
    uint64_t from_there = deposit(~UINT64_C(0) << run % 64, zeros->mask);
    if (!from_there)
        return false;
    *place = (size_t)__builtin_ctzll(from_there);
    zeros->mask = from_there & (from_there - 1);
    return true;
}

/* `bits` has one for each coefficient in `nonzero`, and ends with the last one's. BY_PDEP leaves
 * a mask, for vector code to apply. */
RF_ENTROPY void correct(const rf_block_row *row, int32_t block, uint64_t nonzero, uint64_t bits,
                        int32_t scale, zero_search search) {
    bits <<= -__builtin_popcountll(nonzero) & 63;
    if (search == BY_PDEP) {
        row->corrections[block - row->kept.start] = deposit(reverse_bits(bits), nonzero);
        return;
    }
    int16_t *out = kept_block(row, block, KEEP);
    for (; bits; bits <<= 1, nonzero &= nonzero - 1) {
        int16_t *value = &out[ZIGZAG_SLOTS[__builtin_ctzll(nonzero)]];
        int32_t step = (int32_t)((int64_t)bits >> 63) & scale, sign = *value >> 15;
        *value = (int16_t)(*value + ((step ^ sign) - sign));
    }
}

/* After each symbol comes a correction bit for each nonzero coefficient that its run passes. They
 * are read in one piece, and gathered until the block ends. */
RF_ENTROPY int32_t refine_ac_loop(rf_scan_reader *reader, const rf_block_row *row, int32_t block,
                                  int32_t end, block_use use, zero_search search) {
    const rf_code_table *table = reader->tables;
    const size_t first = (size_t)reader->header->first, last = (size_t)reader->header->last;
    const uint64_t band = ~UINT64_C(0) << first & ~UINT64_C(0) >> (63 - last);
    const int32_t scale = 1 << reader->header->shift;
    size_t position = reader->position;
    int32_t ended_blocks = reader->ended_blocks;
    for (; block < end && position <= reader->safe; block++) {
        const uint64_t nonzero = row->nonzero[block] & band;
        uint64_t corrections = 0, unpassed = nonzero;
        if (ended_blocks) {
            ended_blocks--;
        } else {
            int16_t *out = kept_block(row, block, use);
            zero_list list;
            zero_cursor zeros = find_zeros(nonzero ^ band, list, search);
            uint64_t added = 0, window = window_at(reader, position);
            const rf_code_entry *entry = look_up(table, window);
            rf_code_entry found;
            size_t next = first;
            for (;;) {
                for (size_t place; pass_zeros(&zeros, entry->run, &place, search);) {
                    size_t passed = place - (next + entry->run), bits = entry->bits + passed;
                    uint64_t after_code = window << entry->bits, ahead = after_code << passed;
                    if (RF_RARELY(bits > WINDOW_BITS - RF_CODE_INDEX_BITS)) {
                        after_code = full_window_at(reader, position + entry->bits);
                        ahead = window_at(reader, position + bits);
                        __asm__ volatile(""); /* A conditional move would wait for the load. */
                    }
                    added |= (uint64_t)entry->size << place;
                    if (use == KEEP) {
                        corrections = corrections << passed | top_bits(after_code, passed);
                        out[ZIGZAG_SLOTS[place]] = (int16_t)(entry->unit * scale);
                    }
                    next = place + 1;
                    position += bits;
                    entry = look_up(table, ahead);
                    window = window_at(reader, position);
                }
                if (!RF_RARELY(stopped_early(entry, next > last)))
                    break;
                if (!search_further(table, window, &entry, &found))
                    return -1;
            }
            row->nonzero[block] |= added;
            ended_blocks = end_band(window, entry, next > last, &position);
            unpassed = nonzero >> (next - 1) >> 1;
        }
        size_t rest = (size_t)__builtin_popcountll(unpassed);
        if (use == KEEP) {
            corrections = corrections << rest | top_bits(full_window_at(reader, position), rest);
            correct(row, block, nonzero, corrections, scale, search);
        }
        position += rest;
    }
    reader->position = position;
    reader->ended_blocks = ended_blocks;
    return block;
}
