/* Inflates the zlib stream in a PNG's IDAT chunks. Takes no stream that zlib refuses, and gives no
 * reason for a failure, since libpng then reads the file. */
#pragma once

#include "core/arena.h"
#include "image/codecs/png/huffman.h"

enum {
    RF_INFLATE_HISTORY = 32 << 10, /* The furthest that a match can reach back. */
    RF_INFLATE_OVERRUN = 320,      /* More than one step writes: a match, in whole words. */
    RF_INFLATE_DISTANCE_BITS = 8,
};

typedef struct {
    uint64_t bits;           /* Above `count`, each is 0 or the stream's own. */
    uint32_t count;          /* Only its low six bits matter. */
    const uint8_t *at, *end; /* What is left of the current chunk. */
} rf_png_inflate_input;

typedef struct {
    rf_png_inflate_input input;
    const uint8_t *last_end; /* Of the last chunk's content. */
    size_t padding;          /* Zero bytes that were read beyond that. */
    size_t window;           /* From the stream's header. */
    enum { RF_BETWEEN_BLOCKS, RF_IN_STORED_BLOCK, RF_IN_CODED_BLOCK } place;
    bool last_block;
    bool has_fixed_codes;
    size_t stored_left;
    int table_bits;
    rf_deflate_code literal_code, distance_code;
    uint32_t distances[1 << RF_INFLATE_DISTANCE_BITS];
    uint32_t literals[]; /* 2^table_bits of them. */
} rf_png_inflater;

/* `chunks` is one or more whole IDAT chunks, end to end. NULL if the arena has no room. */
rf_png_inflater *rf_png_inflater_new(rf_bytes chunks, rf_arena *scratch);

/* Reads the stream's header. */
bool rf_png_inflater_start(rf_png_inflater *inflater);

/* Writes from `out` until `stop` is reached or passed, and returns where it got to, or NULL.
 * The output so far, or at least RF_INFLATE_HISTORY of it, lies from `history` to `out`.
 * There must be room for RF_INFLATE_OVERRUN bytes after `stop`. */
uint8_t *rf_png_inflate(rf_png_inflater *inflater, const uint8_t *history, uint8_t *out,
                        uint8_t *stop);

/* Whether the stream has no more output, and ends with `adler` where the chunks do. */
bool rf_png_inflate_end(rf_png_inflater *inflater, uint32_t adler);
