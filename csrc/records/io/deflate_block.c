#include "records/io/deflate_block.h"

#include <isa-l/igzip_lib.h>

enum { FINAL_BLOCK = 1 };

struct rf_deflate_block {
    struct inflate_state state;
    rf_deflate_history *before, *latest; /* At the block's start, and now. */
    rf_deflate_history histories[2];
};

rf_deflate_block *rf_deflate_block_new(rf_arena *arena) {
    rf_deflate_block *block = rf_arena_alloc(arena, sizeof *block);
    if (block)
        block->before = block->latest = block->histories;
    return block;
}

rf_deflate_history *rf_deflate_block_history(rf_deflate_block *block) {
    return block->before;
}

void rf_deflate_block_start(rf_deflate_block *block, uint8_t first_byte, unsigned bit) {
    const rf_deflate_history *history = block->latest = block->before;
    struct inflate_state *state = &block->state;
    isal_inflate_init(state);
    isal_inflate_set_dict(state, (uint8_t *)history->data, history->size);
    state->read_in = first_byte >> bit | FINAL_BLOCK;
    state->read_in_length = 8 - bit;
}

static void remember(rf_deflate_block *block, const uint8_t *made, size_t size) {
    const rf_deflate_history *old = block->latest;
    rf_deflate_history *history = &block->histories[block->before == block->histories];
    size_t added = RF_MIN(size, RF_DEFLATE_WINDOW);
    size_t kept = RF_MIN(old->size, RF_DEFLATE_WINDOW - added);
    memmove(history->data, old->data + old->size - kept, kept);
    memcpy(history->data + kept, made + size - added, added);
    history->size = kept + added;
    block->latest = history;
}

rf_block_progress rf_deflate_block_read(rf_deflate_block *block, rf_bytes input, uint8_t *into,
                                        size_t room) {
    struct inflate_state *state = &block->state;
    state->next_in = (uint8_t *)input.data;
    state->avail_in = input.size;
    state->next_out = into;
    state->avail_out = room;
    int result = isal_inflate(state);
    size_t taken = input.size - state->avail_in, made = room - state->avail_out;
    bool ended = state->block_state == ISAL_BLOCK_FINISH;
    /* ISA-L 2.32 drops its spare bits at the end, and then only zlib can find the next block. */
    bool end_unknown = ended && !state->read_in_length;
    if (result != ISAL_DECOMP_OK || !(taken || made || ended) || end_unknown)
        return (rf_block_progress){.outcome = RF_BLOCK_REFUSED};
    remember(block, into, made);
    if (ended)
        block->before = block->latest;
    return (rf_block_progress){ended ? RF_BLOCK_ENDED : RF_BLOCK_GOES_ON, taken, made,
                               state->read_in_length};
}
