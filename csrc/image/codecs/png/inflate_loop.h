/* The inner loop of inflating, compiled once for each instruction set. */
#pragma once

#include "image/codecs/png/inflate.h"

#define INFLATE_INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* Refills a byte at a time, from one chunk into the next, and with zeros after the last. */
void rf_png_inflate_refill_slowly(rf_png_inflater *inflater);

/* Leaves at least 56 bits. */
INFLATE_INLINE void refill(rf_png_inflater *inflater, rf_png_inflate_input *in) {
    if (RARELY(in->end - in->at < 8)) {
        inflater->input = *in;
        rf_png_inflate_refill_slowly(inflater);
        *in = inflater->input;
        return;
    }
    in->bits |= rf_load_u64(in->at) << (in->count & 63);
    in->at += ~in->count >> 3 & 7;
    in->count |= 56;
}

INFLATE_INLINE void consume(rf_png_inflate_input *in, uint32_t entry) {
    in->bits >>= entry & RF_ENTRY_BITS;
    in->count -= entry;
}

INFLATE_INLINE uint32_t take_value(rf_png_inflate_input *in, uint32_t entry) {
    uint64_t bits = in->bits & ((UINT64_C(1) << (entry & RF_ENTRY_BITS)) - 1);
    consume(in, entry);
    return (entry >> RF_ENTRY_VALUE_SHIFT) +
           (uint32_t)(bits >> (entry >> RF_ENTRY_CODE_SHIFT & 63));
}

INFLATE_INLINE uint8_t *take_literals(rf_png_inflate_input *in, uint32_t entry, uint8_t *out) {
    uint32_t literals = entry >> 8;
    memcpy(out, &literals, sizeof literals);
    consume(in, entry);
    return out + ((uint8_t)entry >> RF_ENTRY_COUNT_SHIFT);
}

/* Writes up to 16 bytes too many. */
INFLATE_INLINE void copy_match(uint8_t *out, size_t distance, size_t length) {
    const uint8_t *from = out - distance, *end = out + length;
    if (distance >= 16) {
        do
            memcpy(out, from, 16), from += 16;
        while ((out += 16) < end);
    } else if (distance >= 8) {
        do
            memcpy(out, from, 8), from += 8;
        while ((out += 8) < end);
    } else {
        /* Multiplying repeats the pattern through a word, and each step is whole patterns. */
        static const uint64_t REPEAT[8] = {
            0,           0x0101010101010101, 0x0001000100010001, 0x0001000001000001,
            0x100000001, 0x10000000001,      0x1000000000001,    0x100000000000001};
        static const uint8_t STEP[8] = {0, 8, 8, 6, 8, 5, 6, 7};
        uint64_t word =
            (rf_load_u64(from) & ((UINT64_C(1) << 8 * distance) - 1)) * REPEAT[distance];
        size_t step = STEP[distance];
        do
            memcpy(out, &word, 8), memcpy(out + step, &word, 8);
        while ((out += 2 * step) < end);
    }
}

/* As rf_png_inflate, but also stops at the end of the block.
 * Each turn starts before `stop`, and writes at most 9 literals, a match of 258 and 16 more. */
INFLATE_INLINE uint8_t *inflate_block_loop(rf_png_inflater *inflater, const uint8_t *history,
                                           uint8_t *out, const uint8_t *stop) {
    const uint32_t *table = inflater->literals;
    const uint64_t mask = (1u << inflater->table_bits) - 1;
    rf_png_inflate_input in = inflater->input;
    refill(inflater, &in);
    uint32_t entry = table[in.bits & mask];
    while (out < stop) {
        /* There are 56 bits: enough for three entries, and for looking up a fourth. */
        if (entry & RF_ENTRY_LITERALS) {
            out = take_literals(&in, entry, out);
            entry = table[in.bits & mask];
            if (entry & RF_ENTRY_LITERALS) {
                out = take_literals(&in, entry, out);
                entry = table[in.bits & mask];
                if (entry & RF_ENTRY_LITERALS) {
                    out = take_literals(&in, entry, out);
                    entry = table[in.bits & mask];
                    refill(inflater, &in);
                    continue;
                }
            }
            refill(inflater, &in);
        }
        if (RARELY(entry & (RF_ENTRY_MISSING | RF_ENTRY_END))) {
            if (entry & RF_ENTRY_MISSING)
                entry = rf_deflate_code_find(&inflater->literal_code, in.bits);
            if (entry & RF_ENTRY_LITERALS) {
                out = take_literals(&in, entry, out);
                refill(inflater, &in);
                entry = table[in.bits & mask];
                continue;
            }
            if (entry & RF_ENTRY_MISSING)
                return NULL;
            if (entry & RF_ENTRY_END) {
                consume(&in, entry);
                inflater->place = RF_BETWEEN_BLOCKS;
                break;
            }
        }
        /* There are 56 bits again: a length takes at most 20, and a distance 28. */
        size_t length = take_value(&in, entry);
        entry = inflater->distances[in.bits & ((1 << RF_INFLATE_DISTANCE_BITS) - 1)];
        if (RARELY(entry & RF_ENTRY_MISSING)) {
            entry = rf_deflate_code_find(&inflater->distance_code, in.bits);
            if (entry & RF_ENTRY_MISSING)
                return NULL;
        }
        size_t distance = take_value(&in, entry);
        if (RARELY(distance > (size_t)(out - history) || distance > inflater->window))
            return NULL;
        refill(inflater, &in);
        entry = table[in.bits & mask];
        copy_match(out, distance, length);
        out += length;
    }
    inflater->input = in;
    return out;
}
