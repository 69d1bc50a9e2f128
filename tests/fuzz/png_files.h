/* Writes PNGs, and holds our decoder to libpng on them. Shared with tests/c/png.c. */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "core/random.h"
#include "image/codecs/png/chunks.h"
#include "image/codecs/png/png.h"
#include "require.h"

enum { MOST_PIXELS = 1 << 17, MOST_FILE_BYTES = 1 << 22 };

typedef struct {
    size_t size;
    uint8_t data[MOST_FILE_BYTES];
} buffer;

static inline rf_bytes bytes_of(const buffer *file) {
    return (rf_bytes){file->data, file->size};
}

static inline uint32_t below(rf_random *random, size_t count) {
    return (uint32_t)rf_random_below(random, count);
}

static inline void put_field(uint8_t *at, uLong value) {
    uint32_t swapped = __builtin_bswap32((uint32_t)value);
    memcpy(at, &swapped, sizeof swapped);
}

static inline void add_chunk(buffer *file, const char *type, const uint8_t *content, size_t size) {
    REQUIRE(size + 12 <= sizeof file->data - file->size);
    uint8_t *chunk = file->data + file->size;
    put_field(chunk, size);
    memcpy(chunk + 4, type, 4);
    memcpy(chunk + 8, content, size);
    put_field(chunk + 8 + size, crc32_z(0, chunk + 4, 4 + size));
    file->size += size + 12;
}

enum { KINDS = 15 };

/* Every pair of colour type and depth. */
static inline rf_png_layout layout_of(uint32_t kind, rf_size size) {
    static const uint8_t TABLE[KINDS][3] = {
        {0, 1, 1}, {0, 2, 1}, {0, 4, 1}, {0, 8, 1}, {0, 16, 1}, {2, 8, 3}, {2, 16, 3}, {3, 1, 1},
        {3, 2, 1}, {3, 4, 1}, {3, 8, 1}, {4, 8, 2}, {4, 16, 2}, {6, 8, 4}, {6, 16, 4}};
    const uint8_t *row = TABLE[kind % KINDS];
    return (rf_png_layout){
        .size = size, .colour_type = row[0], .depth = row[1], .channels = row[2]};
}

/* The palette may be too short for the samples. Some chunks of the stream are empty. */
static inline void write_png(buffer *file, const rf_png_layout *layout, rf_bytes stream,
                             rf_random *random) {
    uint8_t header[13] = {[8] = (uint8_t)layout->depth, (uint8_t)layout->colour_type}, colours[768];
    put_field(header, layout->size.width);
    put_field(header + 4, layout->size.height);
    memcpy(file->data, "\x89PNG\r\n\x1A\n", file->size = 8);
    add_chunk(file, "IHDR", header, sizeof header);
    if (layout->colour_type & RF_PNG_HAS_PALETTE) {
        for (size_t i = 0; i < sizeof colours; i++)
            colours[i] = (uint8_t)below(random, 256);
        size_t count = 1 + below(random, 1u << layout->depth);
        add_chunk(file, "PLTE", colours, 3 * count);
        if (below(random, 2))
            add_chunk(file, "tRNS", colours + 1, 1 + below(random, count));
    }
    if (below(random, 2))
        add_chunk(file, "tEXt", (const uint8_t *)"a\0b", 3);
    size_t longest = ((size_t)2 << below(random, 16)) + stream.size / 4096;
    for (size_t at = 0, size; at < stream.size || !below(random, 4); at += size) {
        size = below(random, longest + 1);
        size = RF_MIN(size, stream.size - at);
        add_chunk(file, "IDAT", stream.data + at, size);
    }
    add_chunk(file, "IEND", header, 0);
}

/* With any of zlib's settings, and some blocks ended early. */
static inline void compress_rows(buffer *out, rf_bytes rows, rf_random *random) {
    z_stream stream = {.next_in = rows.data, .next_out = out->data, .avail_out = sizeof out->data};
    int level = (int)below(random, 7), window = below(random, 2) ? 15 : 9 + (int)below(random, 6);
    int memory = 1 + (int)below(random, 9), strategy = (int)below(random, Z_FIXED + 1);
    REQUIRE(deflateInit2(&stream, level, Z_DEFLATED, window, memory, strategy) == Z_OK);
    for (int flushes = (int)below(random, 4); flushes--;) {
        stream.avail_in = below(random, rows.size - stream.total_in + 1);
        deflate(&stream, below(random, 2) ? Z_SYNC_FLUSH : Z_PARTIAL_FLUSH);
    }
    stream.avail_in = (uInt)(rows.size - stream.total_in);
    REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    out->size = stream.total_out;
    deflateEnd(&stream);
}

typedef struct {
    rf_status status;
    rf_error error;
    int32_t header[5];
    buffer pixels;
} outcome;

static inline void keep_row(buffer *pixels, const rf_image *image, int32_t y) {
    size_t size = (size_t)image->size.width * RF_PIXEL_BYTES;
    memcpy(pixels->data + pixels->size, rf_image_row(image, y), size);
    pixels->size += size;
    memset(rf_image_row(image, y), 0xA5, size); /* An op may work in place. */
}

static inline rf_span choose_span(rf_random *random, int32_t length) {
    if (!below(random, 3))
        return (rf_span){0, length};
    int32_t start = (int32_t)below(random, length);
    return (rf_span){start, 1 + (int32_t)below(random, length - start)};
}

static inline rf_status read_pixels(rf_image_source *source, rf_random *random, outcome *out) {
    RF_TRY(rf_image_source_open(source, &out->error));
    int32_t header[] = {source->size.width, source->size.height, source->channels,
                        source->stored_channels, source->sixteen_bits};
    memcpy(out->header, header, sizeof header);
    if (rf_area(source->size) > MOST_PIXELS)
        return RF_OK;
    source->rect.x = choose_span(random, source->size.width);
    source->rect.y = choose_span(random, source->size.height);
    rf_image image;
    RF_TRY(source->codec->start(source, 1 + (int32_t)below(random, 12), &image, &out->error));
    for (int32_t y = 0; y < image.size.height; y++) {
        RF_TRY(rf_image_await(&image, y + 1, &out->error));
        keep_row(&out->pixels, &image, y);
        if (source->stored && source->sixteen_bits)
            keep_row(&out->pixels, &source->low_bytes, y);
    }
    return RF_OK;
}

/* `key` chooses the mode and the rect. */
static inline void decode(rf_png_choice choice, rf_bytes file, uint64_t key, outcome *out) {
    static rf_arena scratch;
    rf_random random = {key};
    uint32_t mode = below(&random, 4);
    rf_image_source source = {
        .encoded = file, .scratch = &scratch, .stored = mode == 0, .gray = mode == 1};
    rf_png_choose(choice);
    out->pixels.size = 0;
    out->status = read_pixels(&source, &random, out);
    rf_png_choose(RF_PNG_FASTEST);
    rf_arena_reset(&scratch);
}

/* Requires libpng's pixels or its error of `choice`, and returns whether there were pixels. */
static inline bool compare_with_libpng(rf_png_choice choice, rf_bytes file, uint64_t key) {
    static outcome expected, found;
    decode(RF_PNG_LIBPNG, file, key, &expected);
    decode(choice, file, key, &found);
    REQUIRE(found.status == expected.status);
    if (found.status != RF_OK) {
        REQUIRE(strcmp(found.error.message, expected.error.message) == 0);
        return false;
    }
    REQUIRE(memcmp(found.header, expected.header, sizeof found.header) == 0);
    REQUIRE(memcmp(found.pixels.data, expected.pixels.data, expected.pixels.size) == 0);
    return true;
}
