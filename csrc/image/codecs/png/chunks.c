#include "image/codecs/png/chunks.h"

#include <isa-l/crc.h>
#define ZLIB_CONST
#include <zlib.h>

enum { SIGNATURE_BYTES = 8, FIELD_BYTES = 4, FRAME_BYTES = 3 * FIELD_BYTES };
enum { LARGEST_CHUNK = 8000000 }; /* libpng's limit, which only pixel data may pass. */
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

static bool has_right_crc(png_chunk chunk) {
    return crc32_gzip_refl(0, chunk.type, FIELD_BYTES + chunk.content.size) ==
           load_field(chunk.content.data + chunk.content.size);
}

bool rf_png_has_right_crcs(rf_bytes chunks) {
    png_chunk chunk;
    for (size_t at = 0; next_chunk(chunks, &at, &chunk);)
        if (!has_right_crc(chunk))
            return false;
    return true;
}

static bool read_header(png_chunk chunk, rf_png_layout *layout) {
    /* For each colour type, its channels and the sum of its depths. */
    static const uint8_t CHANNELS[] = {1, 0, 3, 1, 2, 0, 4}, DEPTHS[] = {31, 0, 24, 15, 24, 0, 24};
    const uint8_t *header = chunk.content.data;
    if (!has_type(chunk, "IHDR") || chunk.content.size != 13 || !has_right_crc(chunk))
        return false;
    uint32_t width = load_field(header), height = load_field(header + FIELD_BYTES);
    uint8_t depth = header[8], type = header[9];
    uint8_t compression = header[10], filtering = header[11], interlacing = header[12];
    if (!width || width > RF_MAX_SIDE || !height || height > RF_MAX_SIDE || type >= sizeof DEPTHS ||
        !(depth & DEPTHS[type]) || depth & (depth - 1) || compression || filtering || interlacing)
        return false;
    *layout = (rf_png_layout){.size = {.width = (int32_t)width, .height = (int32_t)height},
                              .depth = depth,
                              .colour_type = type,
                              .channels = CHANNELS[type]};
    return true;
}

/* Whether its name is well formed, and says that a decoder can do without it. */
static bool is_ancillary(png_chunk chunk) {
    enum { LOWER_CASE = 0x20 };
    for (int i = 0; i < FIELD_BYTES; i++)
        if ((chunk.type[i] | LOWER_CASE) < 'a' || (chunk.type[i] | LOWER_CASE) > 'z')
            return false;
    return chunk.type[0] & LOWER_CASE && !(chunk.type[2] & LOWER_CASE);
}

static bool read_chunk_before_pixels(png_chunk chunk, rf_png_layout *layout) {
    size_t size = chunk.content.size;
    if (has_type(chunk, "PLTE")) {
        if (!(layout->colour_type & RF_PNG_HAS_PALETTE) || layout->palette.size)
            return false;
        layout->palette = chunk.content;
        return size && size % 3 == 0 && size <= 3u << layout->depth && has_right_crc(chunk);
    }
    if (has_type(chunk, "tRNS")) {
        if (layout->palette_alpha.size)
            return false;
        layout->palette_alpha = chunk.content;
        return size && size <= layout->palette.size / 3 && has_right_crc(chunk);
    }
    return is_ancillary(chunk) && size <= LARGEST_CHUNK;
}

bool rf_png_read_layout(rf_bytes file, rf_png_layout *layout) {
    size_t at = SIGNATURE_BYTES;
    png_chunk chunk;
    if (!next_chunk(file, &at, &chunk) || memcmp(file.data, "\x89PNG\r\n\x1A\n", SIGNATURE_BYTES) ||
        !read_header(chunk, layout))
        return false;
    size_t filtered_bytes = rf_png_row_bytes(layout) * layout->size.height;
    size_t largest = RF_MIN(RF_MAX(LARGEST_CHUNK, filtered_bytes), INT32_MAX);
    rf_bytes *pixels = &layout->pixel_chunks;
    for (size_t start = at; next_chunk(file, &at, &chunk); start = at) {
        if (has_type(chunk, "IDAT")) {
            if (!pixels->size)
                pixels->data = file.data + start;
            if (pixels->data + pixels->size != file.data + start || chunk.content.size > largest)
                return false;
            pixels->size += at - start;
        } else if (!pixels->size && !read_chunk_before_pixels(chunk, layout)) {
            return false;
        }
    }
    return pixels->size && (layout->palette.size || !(layout->colour_type & RF_PNG_HAS_PALETTE));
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
