#include "image/codecs/png/chunks.h"

#define ZLIB_CONST
#include <zlib.h>

enum { SIGNATURE_BYTES = 8, FIELD_BYTES = 4, FRAME_BYTES = 3 * FIELD_BYTES };
enum { INFLATED_BYTES = 16 << 10 };

/* In the file, its length and its type come before `content`, and its CRC after. */
typedef struct {
    const uint8_t *type;
    rf_bytes content;
} png_chunk;

static uint32_t load_field(const uint8_t *field) {
    return __builtin_bswap32(rf_load_u32(field));
}

static bool has_type(png_chunk chunk, const char *type) {
    return memcmp(chunk.type, type, FIELD_BYTES) == 0;
}

/* Moves `at` past one chunk. False at the last chunk, or at one that is cut short. */
static bool next_chunk(rf_bytes file, size_t *at, png_chunk *chunk) {
    if (*at + FRAME_BYTES > file.size)
        return false;
    const uint8_t *start = file.data + *at;
    *chunk = (png_chunk){start + FIELD_BYTES, {start + 2 * FIELD_BYTES, load_field(start)}};
    if (has_type(*chunk, "IEND") || chunk->content.size > file.size - *at - FRAME_BYTES)
        return false;
    *at += FRAME_BYTES + chunk->content.size;
    return true;
}

rf_status rf_png_survey(rf_image_source *source, rf_error *error) {
    png_chunk chunk = {0};
    for (size_t at = SIGNATURE_BYTES; next_chunk(source->encoded, &at, &chunk);)
        if (has_type(chunk, "eXIf"))
            source->exif = chunk.content;
    return chunk.type && has_type(chunk, "IEND") ? RF_OK : rf_fail_cut_short(source, "PNG", error);
}

bool rf_png_has_pixels_at(rf_bytes file, size_t at) {
    png_chunk chunk;
    return next_chunk(file, &at, &chunk) && has_type(chunk, "IDAT");
}

static voidpf allocate(voidpf arena, uInt count, uInt size) {
    return rf_arena_alloc(arena, (size_t)count * size);
}

static void free_nothing(voidpf arena, voidpf memory) {
    (void)arena, (void)memory;
}

static bool has_right_crc(png_chunk chunk) {
    return crc32_z(0, chunk.type, FIELD_BYTES + chunk.content.size) ==
           load_field(chunk.content.data + chunk.content.size);
}

/* Z_OK when the stream goes on beyond `input`. */
static int inflate_away(z_stream *stream, rf_bytes input, uint8_t *room) {
    stream->next_in = input.data;
    stream->avail_in = (uInt)input.size;
    int result;
    do {
        stream->next_out = room;
        stream->avail_out = INFLATED_BYTES;
    } while ((result = inflate(stream, Z_NO_FLUSH)) == Z_OK);
    return result == Z_BUF_ERROR ? Z_OK : result;
}

rf_status rf_png_check_sums(const rf_image_source *source, rf_error *error) {
    z_stream stream = {.zalloc = allocate, .zfree = free_nothing, .opaque = source->scratch};
    uint8_t *room = rf_arena_alloc(source->scratch, INFLATED_BYTES);
    int result = room ? inflateInit(&stream) : Z_MEM_ERROR;
    png_chunk chunk;
    for (size_t at = SIGNATURE_BYTES; next_chunk(source->encoded, &at, &chunk);) {
        if (!has_type(chunk, "IDAT"))
            continue;
        if (!has_right_crc(chunk))
            return rf_fail(error, RF_BAD_IMAGE, "cannot decode the PNG: IDAT: CRC error");
        if (result == Z_OK)
            result = inflate_away(&stream, chunk.content, room);
    }
    if (result == Z_STREAM_END)
        return RF_OK;
    if (result == Z_MEM_ERROR)
        return rf_arena_failure(source->scratch, error);
    return rf_fail(error, RF_BAD_IMAGE, "cannot decode the PNG: IDAT: %s",
                   stream.msg ? stream.msg : "the checksum is missing");
}
