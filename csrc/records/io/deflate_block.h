/* Inflates one deflate block with ISA-L, which is about twice as fast as zlib.
 *
 * ISA-L accepts Huffman codes that zlib refuses, and makes garbage of them. It cannot stop after a
 * header, so it is given each block as a stream of its own, once zlib has accepted the header. */
#pragma once

#include <stdbool.h>

#include "core/arena.h"
#include "core/bytes.h"

enum { RF_DEFLATE_WINDOW = 32 << 10 };

typedef struct rf_deflate_block rf_deflate_block;

/* The output that a block may refer back to. */
typedef struct {
    unsigned size;
    uint8_t data[RF_DEFLATE_WINDOW];
} rf_deflate_history;

typedef enum { RF_BLOCK_GOES_ON, RF_BLOCK_ENDED, RF_BLOCK_REFUSED } rf_block_outcome;

typedef struct {
    rf_block_outcome outcome;
    size_t taken, made;     /* Neither counts after a refusal. */
    unsigned bits_to_spare; /* Taken, by this call or those before, and beyond the block's end. */
} rf_block_progress;

/* NULL means see rf_arena_failure. */
rf_deflate_block *rf_deflate_block_new(rf_arena *arena);

/* What comes before the next block, or the one being read. The caller fills it in after a block
 * that was read in another way. */
rf_deflate_history *rf_deflate_block_history(rf_deflate_block *block);

/* Starts a block whose header begins at this bit of `first_byte`. Input goes on from the next. */
void rf_deflate_block_start(rf_deflate_block *block, uint8_t first_byte, unsigned bit);

/* Both sizes are below 4 GiB. */
rf_block_progress rf_deflate_block_read(rf_deflate_block *block, rf_bytes input, uint8_t *into,
                                        size_t room);
