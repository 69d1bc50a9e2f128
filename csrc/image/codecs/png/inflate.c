#include "image/codecs/png/inflate.h"

#include "image/codecs/png/inflate_loop.h"
#include "image/codecs/png/kernels.h"

enum { CRC_BYTES = 4, CHUNK_HEAD_BYTES = 8 };
enum { MOST_LITERAL_CODES = 286, MOST_DISTANCE_CODES = 30, LENGTH_CODES = 19, LENGTH_BITS = 7 };

/* A larger table holds more runs of literals, and takes longer to fill. */
static int table_bits_for(rf_bytes chunks) {
    return RF_DEFLATE_MOST_TABLE_BITS - (chunks.size < 16 << 10);
}

static void enter_chunk(rf_png_inflate_input *in, const uint8_t *chunk) {
    in->at = chunk + CHUNK_HEAD_BYTES;
    in->end = in->at + __builtin_bswap32(rf_load_u32(chunk));
}

/* Moves on to a chunk that has a byte left, if there is one. */
static bool has_input(rf_png_inflater *inflater) {
    rf_png_inflate_input *in = &inflater->input;
    while (in->at == in->end && in->end != inflater->last_end)
        enter_chunk(in, in->end + CRC_BYTES);
    return in->at != in->end;
}

void rf_png_inflate_refill_slowly(rf_png_inflater *inflater) {
    rf_png_inflate_input *in = &inflater->input;
    for (in->count &= 63; in->count < 56; in->count += 8) {
        if (has_input(inflater))
            in->bits |= (uint64_t)*in->at++ << in->count;
        else
            inflater->padding++;
    }
}

/* At most 32. */
static uint32_t take_bits(rf_png_inflater *inflater, uint32_t count) {
    rf_png_inflate_input *in = &inflater->input;
    refill(inflater, in);
    uint32_t value = (uint32_t)(in->bits & ((UINT64_C(1) << count) - 1));
    consume(in, count);
    return value;
}

static void skip_to_byte(rf_png_inflater *inflater) {
    consume(&inflater->input, inflater->input.count & 7);
}

static size_t buffered_bytes(const rf_png_inflater *inflater) {
    return (inflater->input.count & 63) / 8;
}

rf_png_inflater *rf_png_inflater_new(rf_bytes chunks, rf_arena *scratch) {
    int table_bits = table_bits_for(chunks);
    rf_png_inflater *inflater =
        rf_arena_alloc(scratch, sizeof *inflater + (sizeof(uint32_t) << table_bits));
    if (!inflater)
        return NULL;
    memset(inflater, 0, offsetof(rf_png_inflater, literal_code));
    enter_chunk(&inflater->input, chunks.data);
    inflater->last_end = chunks.data + chunks.size - CRC_BYTES;
    inflater->table_bits = table_bits;
    return inflater;
}

bool rf_png_inflater_start(rf_png_inflater *inflater) {
    enum { DEFLATE = 8, HAS_DICTIONARY = 0x20 };
    uint32_t method = take_bits(inflater, 8), flags = take_bits(inflater, 8);
    inflater->window = (size_t)256 << (method >> 4);
    return (method & 15) == DEFLATE && inflater->window <= RF_INFLATE_HISTORY &&
           !(flags & HAS_DICTIONARY) && (method << 8 | flags) % 31 == 0;
}

static bool build_codes(rf_png_inflater *inflater, const uint8_t *lengths, int literals,
                        int distances) {
    return rf_deflate_code_build(&inflater->literal_code, RF_LITERALS_AND_LENGTHS, lengths,
                                 literals, inflater->literals, inflater->table_bits) &&
           rf_deflate_code_build(&inflater->distance_code, RF_DISTANCES, lengths + literals,
                                 distances, inflater->distances, RF_INFLATE_DISTANCE_BITS);
}

static bool use_fixed_codes(rf_png_inflater *inflater) {
    if (inflater->has_fixed_codes)
        return true;
    enum { DISTANCES = 32 };
    uint8_t lengths[RF_DEFLATE_MOST_SYMBOLS + DISTANCES];
    memset(lengths, 8, RF_DEFLATE_MOST_SYMBOLS);
    memset(lengths + 144, 9, 256 - 144);
    memset(lengths + 256, 7, 280 - 256);
    memset(lengths + RF_DEFLATE_MOST_SYMBOLS, 5, DISTANCES);
    inflater->has_fixed_codes = true;
    return build_codes(inflater, lengths, RF_DEFLATE_MOST_SYMBOLS, DISTANCES);
}

static bool read_code_lengths(rf_png_inflater *inflater, uint8_t *lengths, int count) {
    static const uint8_t ORDER[LENGTH_CODES] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                11, 4,  12, 3, 13, 2, 14, 1, 15};
    uint8_t own_lengths[LENGTH_CODES] = {0};
    for (uint32_t i = 0, listed = 4 + take_bits(inflater, 4); i < listed; i++)
        own_lengths[ORDER[i]] = (uint8_t)take_bits(inflater, 3);
    rf_deflate_code code;
    uint32_t table[1 << LENGTH_BITS]; /* The code is complete and fits, so none is missing. */
    if (!rf_deflate_code_build(&code, RF_CODE_LENGTHS, own_lengths, LENGTH_CODES, table,
                               LENGTH_BITS))
        return false;

    enum { REPEAT_LAST = 16, FEW_ZEROS, MANY_ZEROS };
    rf_png_inflate_input in = inflater->input;
    for (int i = 0; i < count;) {
        if ((in.count & 63) < 2 * LENGTH_BITS)
            refill(inflater, &in);
        uint32_t entry = table[in.bits & ((1 << LENGTH_BITS) - 1)];
        uint32_t symbol = entry >> RF_ENTRY_VALUE_SHIFT;
        consume(&in, entry);
        if (symbol < REPEAT_LAST) {
            lengths[i++] = (uint8_t)symbol;
            continue;
        }
        uint32_t extra_bits = symbol == MANY_ZEROS ? 7 : symbol == FEW_ZEROS ? 3 : 2;
        int run = (symbol == MANY_ZEROS ? 11 : 3) + (int)(in.bits & ((1u << extra_bits) - 1));
        consume(&in, extra_bits);
        if (run > count - i || (symbol == REPEAT_LAST && i == 0))
            return false;
        memset(lengths + i, symbol == REPEAT_LAST ? lengths[i - 1] : 0, run);
        i += run;
    }
    inflater->input = in;
    return true;
}

static bool read_codes(rf_png_inflater *inflater) {
    uint8_t lengths[MOST_LITERAL_CODES + MOST_DISTANCE_CODES];
    int literals = 257 + (int)take_bits(inflater, 5), distances = 1 + (int)take_bits(inflater, 5);
    inflater->has_fixed_codes = false;
    return literals <= MOST_LITERAL_CODES && distances <= MOST_DISTANCE_CODES &&
           read_code_lengths(inflater, lengths, literals + distances) &&
           lengths[RF_DEFLATE_END_SYMBOL] && build_codes(inflater, lengths, literals, distances);
}

static bool start_block(rf_png_inflater *inflater) {
    enum { STORED, FIXED, DYNAMIC };
    inflater->last_block = take_bits(inflater, 1);
    uint32_t type = take_bits(inflater, 2);
    inflater->place = type == STORED ? RF_IN_STORED_BLOCK : RF_IN_CODED_BLOCK;
    if (type != STORED)
        return type == FIXED ? use_fixed_codes(inflater) : type == DYNAMIC && read_codes(inflater);
    skip_to_byte(inflater);
    inflater->stored_left = take_bits(inflater, 16);
    return (inflater->stored_left ^ take_bits(inflater, 16)) == 0xFFFF;
}

static uint8_t *copy_stored(rf_png_inflater *inflater, uint8_t *out, const uint8_t *stop) {
    rf_png_inflate_input *in = &inflater->input;
    size_t size = RF_MIN(inflater->stored_left, (size_t)(stop - out));
    if (!(inflater->stored_left -= size))
        inflater->place = RF_BETWEEN_BLOCKS;
    for (; size && buffered_bytes(inflater); size--) {
        *out++ = (uint8_t)in->bits;
        consume(in, 8);
    }
    while (size) {
        if (!has_input(inflater))
            return NULL;
        size_t piece = RF_MIN(size, (size_t)(in->end - in->at));
        memcpy(out, in->at, piece);
        in->bits = 0; /* A refill may have looked ahead at these bytes. */
        in->at += piece;
        out += piece;
        size -= piece;
    }
    return out;
}

/* As rf_png_inflate, but also stops at the end of the last block. */
static uint8_t *run(rf_png_inflater *inflater, const uint8_t *history, uint8_t *out,
                    uint8_t *stop) {
    while (out && out < stop) {
        if (inflater->place == RF_IN_CODED_BLOCK)
            out = rf_best_png_kernels()->inflate_block(inflater, history, out, stop);
        else if (inflater->place == RF_IN_STORED_BLOCK)
            out = copy_stored(inflater, out, stop);
        else if (inflater->last_block)
            break;
        else if (!start_block(inflater))
            return NULL;
        if (inflater->padding > buffered_bytes(inflater))
            return NULL;
    }
    return out;
}

uint8_t *rf_png_inflate(rf_png_inflater *inflater, const uint8_t *history, uint8_t *out,
                        uint8_t *stop) {
    out = run(inflater, history, out, stop);
    return out && out >= stop ? out : NULL;
}

bool rf_png_inflate_end(rf_png_inflater *inflater, uint32_t adler) {
    uint8_t surplus[1 + RF_INFLATE_OVERRUN] = {0};
    if (run(inflater, surplus, surplus, surplus + 1) != surplus)
        return false;
    skip_to_byte(inflater);
    return __builtin_bswap32(take_bits(inflater, 32)) == adler && !has_input(inflater) &&
           inflater->padding == buffered_bytes(inflater);
}
