/* zlib reads every header, of members and of blocks, and ISA-L the bodies of long blocks. When
 * ISA-L refuses one, zlib still stands at its start and reads it again. So what comes out of a
 * damaged stream, and the fault that ends it, are zlib's. */
#include "records/io/inflate.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zlib.h>

#include "records/io/deflate_block.h"

enum {
    INPUT_SIZE = 64 << 10,
    INPUT_KEPT = 512, /* More than a block's header, which both libraries read. */
    /* ISA-L takes longer over its tables than zlib does over a block that makes less than this. */
    LONG_BLOCK = 8 << 10,
    GLIMPSE = 1 << 10, /* ISA-L makes 64 KiB however little is wanted, as of a file's head. */
    STORED_HEADER = 6, /* The most bytes that the header of a stored block touches. */
    GZIP_OR_ZLIB = MAX_WBITS + 32,
    NO_WRAPPER = -MAX_WBITS,
};

/* What z_stream's data_type says. */
enum { SPARE_BITS = 63, IN_LAST_BLOCK = 64, AT_BLOCK_START = 128, AFTER_BLOCK_HEADER = 256 };

typedef enum {
    MEMBER_START,
    MEMBER_HEADER,
    BLOCK_HEADER,
    FAST_BLOCK_START,
    FAST_BLOCK,
    FAST_BLOCK_END,
    ZLIB_BLOCK,
    TRAILER,
    PADDING,
} stage;

struct rf_inflater {
    z_stream z;
    rf_deflate_block *fast;
    rf_file *file;
    rf_arena *arena;
    const char *fault;
    stage stage;
    uint64_t offset; /* Of the next byte to read. */

    /* The member at hand. */
    bool gzip;
    uint32_t checksum, length;
    unsigned trailer_read;
    uint32_t trailer_word;

    /* The block at hand. */
    uint64_t block_bit;   /* Where its header starts, and then the next one's. */
    uint64_t body_offset; /* Where zlib stopped after that header. */
    uint64_t block_made;
    uint64_t repeated; /* How much of zlib's next output ISA-L has given already. */
    bool last_block, after_short_block;
    bool history_with_fast; /* zlib has not been told what the latest blocks made. */

    uint64_t input_start, input_end;
    uint8_t input[INPUT_KEPT + INPUT_SIZE];
};

/* Where output goes. */
typedef struct {
    uint8_t *at;
    size_t room;
} output;

rf_compression rf_compression_of(rf_bytes head) {
    if (head.size < 2)
        return RF_PLAIN;
    unsigned mark = head.data[0] << 8 | head.data[1];
    if (mark == 0x1F8B)
        return RF_GZIP;
    /* RFC 1950: deflate, a window of at most 32 KiB, no dictionary, and a check digit. */
    return (mark & 0x8F20) == 0x0800 && mark % 31 == 0 ? RF_ZLIB : RF_PLAIN;
}

static void *allocate(void *arena, unsigned count, unsigned size) {
    return rf_arena_alloc(arena, (size_t)count * size);
}

static void leave_to_arena(void *arena, void *memory) {
    (void)arena, (void)memory;
}

rf_status rf_inflater_new(rf_file *file, rf_arena *arena, rf_inflater **inflater, rf_error *error) {
    rf_inflater *made = rf_arena_alloc(arena, sizeof *made);
    if (!made)
        return rf_arena_failure(arena, error);
    memset(made, 0, offsetof(rf_inflater, input));
    made->z = (z_stream){.zalloc = allocate, .zfree = leave_to_arena, .opaque = arena};
    made->file = file;
    made->arena = arena;
    if (inflateInit2(&made->z, GZIP_OR_ZLIB) != Z_OK)
        return rf_arena_failure(arena, error);
    *inflater = made;
    return RF_OK;
}

/* Some bytes from `offset` on, or none at the end of the file. */
static rf_status input_at(rf_inflater *inflater, uint64_t offset, rf_bytes *input,
                          rf_error *error) {
    if (offset < inflater->input_start || offset > inflater->input_end)
        inflater->input_start = inflater->input_end = offset;
    size_t size = RF_MIN(inflater->file->size - offset, INPUT_SIZE);
    if (offset == inflater->input_end && size) {
        size_t held = offset - inflater->input_start, kept = RF_MIN(held, INPUT_KEPT);
        memmove(inflater->input, inflater->input + held - kept, kept);
        inflater->input_start = offset - kept;
        RF_TRY(rf_file_read(inflater->file, offset, inflater->input + kept, size, error));
        inflater->input_end += size;
    }
    *input = (rf_bytes){inflater->input + (offset - inflater->input_start),
                        inflater->input_end - offset};
    return RF_OK;
}

static void deliver(rf_inflater *inflater, output *out, size_t size) {
    inflater->checksum = inflater->gzip ? crc32_gzip_refl(inflater->checksum, out->at, size)
                                        : isal_adler32(inflater->checksum, out->at, size);
    inflater->length += size;
    inflater->block_made += size;
    out->at += size, out->room -= size;
}

/* `bit` is where the block ends. */
static void end_block(rf_inflater *inflater, uint64_t bit) {
    /* A flush, or the remainder of a member, says nothing of the blocks to come. */
    bool remainder = inflater->last_block && inflater->length != inflater->block_made;
    if (inflater->block_made && !remainder)
        inflater->after_short_block = inflater->block_made < LONG_BLOCK;
    inflater->block_made = 0;
    inflater->block_bit = bit;
    inflater->offset = (bit + 7) / 8;
    inflater->stage = inflater->last_block ? TRAILER : BLOCK_HEADER;
}

static void start_member(rf_inflater *inflater, rf_bytes input) {
    inflater->gzip = input.size && *input.data == 0x1F;
    inflater->checksum = !inflater->gzip;
    inflater->length = inflater->trailer_read = 0;
    inflater->last_block = inflater->history_with_fast = false;
    inflateReset2(&inflater->z, GZIP_OR_ZLIB);
    inflater->stage = MEMBER_HEADER;
}

static rf_status run_zlib(rf_inflater *inflater, rf_bytes input, output *out, rf_error *error) {
    z_stream *z = &inflater->z;
    if (inflater->stage == ZLIB_BLOCK && inflater->history_with_fast) {
        const rf_deflate_history *history = rf_deflate_block_history(inflater->fast);
        if (inflateSetDictionary(z, history->data, history->size) != Z_OK)
            return rf_arena_failure(inflater->arena, error);
        inflater->history_with_fast = false;
    }
    z->next_in = (uint8_t *)input.data;
    z->avail_in = input.size;
    z->next_out = out->at;
    z->avail_out = inflater->repeated ? RF_MIN(out->room, inflater->repeated) : out->room;
    int result = inflate(z, inflater->stage == BLOCK_HEADER ? Z_TREES : Z_BLOCK);
    inflater->offset += input.size - z->avail_in;
    if (inflater->repeated)
        inflater->repeated -= z->next_out - out->at;
    else
        deliver(inflater, out, z->next_out - out->at);
    if (result == Z_MEM_ERROR)
        return rf_arena_failure(inflater->arena, error);
    if (result != Z_OK && result != Z_BUF_ERROR) {
        inflater->fault = z->msg ? z->msg : "it needs a dictionary";
    } else if (z->data_type & AT_BLOCK_START) {
        if (inflater->stage == MEMBER_HEADER) /* zlib will not see all that the trailer covers. */
            inflateReset2(z, NO_WRAPPER);
        end_block(inflater, 8 * inflater->offset - (z->data_type & SPARE_BITS));
    } else if (inflater->stage == BLOCK_HEADER && (z->data_type & AFTER_BLOCK_HEADER)) {
        inflater->last_block = z->data_type & IN_LAST_BLOCK;
        inflater->body_offset = inflater->offset;
        bool fast = !inflater->after_short_block && out->room > GLIMPSE;
        inflater->stage = fast ? FAST_BLOCK_START : ZLIB_BLOCK;
    } else if (result == Z_BUF_ERROR) {
        inflater->fault = "it is cut short";
    }
    return RF_OK;
}

static rf_status start_fast_block(rf_inflater *inflater, rf_error *error) {
    /* Stored blocks are only copied, and those with the fixed code are nearly always short. */
    uint64_t first = inflater->block_bit / 8;
    if (inflater->body_offset - first <= STORED_HEADER) {
        inflater->stage = ZLIB_BLOCK;
        return RF_OK;
    }
    if (!inflater->fast && !(inflater->fast = rf_deflate_block_new(inflater->arena)))
        return rf_arena_failure(inflater->arena, error);
    rf_bytes header;
    RF_TRY(input_at(inflater, first, &header, error));
    rf_deflate_history *history = rf_deflate_block_history(inflater->fast);
    if (!inflater->history_with_fast)
        inflateGetDictionary(&inflater->z, history->data, &history->size);
    rf_deflate_block_start(inflater->fast, *header.data, inflater->block_bit % 8);
    inflater->offset = first + 1;
    inflater->stage = FAST_BLOCK;
    return RF_OK;
}

/* Makes zlib go on from the block's end, with an empty window. */
static rf_status end_fast_block(rf_inflater *inflater, rf_error *error) {
    uint64_t bit = inflater->block_bit;
    rf_bytes input;
    RF_TRY(input_at(inflater, bit / 8, &input, error));
    z_stream *z = &inflater->z;
    inflateReset(z);
    inflater->history_with_fast = true;
    if (bit % 8)
        inflatePrime(z, 8 - bit % 8, *input.data >> bit % 8);
    end_block(inflater, bit);
    return RF_OK;
}

static void read_fast_block(rf_inflater *inflater, rf_bytes input, output *out) {
    rf_block_progress progress = rf_deflate_block_read(inflater->fast, input, out->at, out->room);
    if (progress.outcome == RF_BLOCK_REFUSED) {
        inflater->offset = inflater->body_offset;
        inflater->repeated = inflater->block_made;
        inflater->stage = ZLIB_BLOCK;
        return;
    }
    inflater->offset += progress.taken;
    deliver(inflater, out, progress.made);
    if (progress.outcome == RF_BLOCK_ENDED) {
        inflater->block_bit = 8 * inflater->offset - progress.bits_to_spare;
        inflater->stage = FAST_BLOCK_END;
    }
}

/* Takes one byte. gzip has a CRC and a length, and zlib a big-endian Adler-32. */
static void read_trailer(rf_inflater *inflater, rf_bytes input) {
    if (!input.size) {
        inflater->fault = "it is cut short";
        return;
    }
    uint32_t word = inflater->trailer_word >> 8 | (uint32_t)*input.data << 24;
    inflater->trailer_word = word;
    inflater->offset++;
    unsigned read = ++inflater->trailer_read;
    if (read == 4 && (inflater->gzip ? word : __builtin_bswap32(word)) != inflater->checksum)
        inflater->fault = "incorrect data check";
    else if (read == 8 && word != inflater->length)
        inflater->fault = "incorrect length check";
    else if (read == (inflater->gzip ? 8 : 4))
        inflater->stage = PADDING;
}

/* Tape and block devices pad with zeros, which gzip itself ignores. */
static rf_status skip_padding(rf_inflater *inflater, rf_bytes input) {
    size_t zeros = 0;
    while (zeros < input.size && !input.data[zeros])
        zeros++;
    inflater->offset += zeros;
    if (zeros < input.size)
        inflater->stage = MEMBER_START;
    return input.size ? RF_OK : RF_END;
}

/* A step that fails to read the file can be repeated. */
static rf_status step(rf_inflater *inflater, output *out, rf_error *error) {
    if (inflater->stage == FAST_BLOCK_START)
        return start_fast_block(inflater, error);
    if (inflater->stage == FAST_BLOCK_END)
        return end_fast_block(inflater, error);
    rf_bytes input;
    RF_TRY(input_at(inflater, inflater->offset, &input, error));
    switch (inflater->stage) {
    case MEMBER_START:
        start_member(inflater, input);
        return RF_OK;
    case FAST_BLOCK:
        read_fast_block(inflater, input, out);
        return RF_OK;
    case TRAILER:
        read_trailer(inflater, input);
        return RF_OK;
    case PADDING:
        return skip_padding(inflater, input);
    default:
        return run_zlib(inflater, input, out, error);
    }
}

rf_status rf_inflater_read(rf_inflater *inflater, uint8_t *into, size_t room, size_t *size,
                           rf_error *error) {
    while (room && !inflater->fault) {
        output out = {into, RF_MIN(room, 1u << 30)};
        rf_status status = step(inflater, &out, error);
        size_t made = out.at - into;
        into += made, room -= made, *size += made;
        RF_TRY(status);
    }
    return inflater->fault ? RF_END : RF_OK;
}

uint64_t rf_inflater_offset(const rf_inflater *inflater) {
    return inflater->input_end;
}

const char *rf_inflater_fault(const rf_inflater *inflater) {
    return inflater->fault;
}
