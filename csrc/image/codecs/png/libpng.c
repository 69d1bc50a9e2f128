/* libpng reports failure by a jump to the last setjmp here.
 * All of its memory is the arena's, so its structures are never destroyed. */
#include "image/codecs/png/libpng.h"

#include <png.h>
#include <setjmp.h>

#include "image/codecs/png/chunks.h"

struct rf_libpng {
    png_structp png;
    png_infop info;
    const rf_image_source *source;
    size_t consumed;
    int passes;          /* 0 until the first band. */
    int32_t next_row;    /* Of the file, in the current pass. */
    uint8_t *stored_row; /* For `stored`: the file's samples, each unpacked to whole bytes. */
    bool out_of_memory;
    bool warned; /* Since the header. */
    rf_error *error;
    jmp_buf failed;
};

static void on_error(png_structp png, png_const_charp message) {
    rf_libpng *reader = png_get_error_ptr(png);
    if (reader->out_of_memory)
        rf_arena_failure(reader->source->scratch, reader->error);
    else
        rf_fail(reader->error, RF_BAD_IMAGE, "cannot decode the PNG: %s", message);
    longjmp(reader->failed, 1);
}

static void on_warning(png_structp png, png_const_charp message) {
    (void)message;
    ((rf_libpng *)png_get_error_ptr(png))->warned = true;
}

static png_voidp allocate(png_structp png, png_alloc_size_t size) {
    rf_libpng *reader = png_get_mem_ptr(png);
    void *memory = rf_arena_alloc(reader->source->scratch, size);
    reader->out_of_memory |= !memory;
    return memory;
}

static void free_nothing(png_structp png, png_voidp memory) {
    (void)png, (void)memory;
}

static void read_input(png_structp png, png_bytep into, size_t size) {
    rf_libpng *reader = png_get_io_ptr(png);
    rf_bytes file = reader->source->encoded;
    if (size > file.size - reader->consumed)
        png_error(png, "the data ends early");
    memcpy(into, file.data + reader->consumed, size);
    reader->consumed += size;
}

static rf_status read_header(rf_libpng *reader, rf_image_source *source) {
    if (setjmp(reader->failed))
        return reader->error->status;
    reader->png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, reader, on_error, on_warning,
                                           reader, allocate, free_nothing);
    reader->info = png_create_info_struct(reader->png);
    if (!reader->info)
        return rf_arena_failure(reader->source->scratch, reader->error);
    png_set_read_fn(reader->png, reader, read_input);
    png_set_user_limits(reader->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    /* Skips every chunk that holds no pixels: text and profiles can inflate to any size. */
    png_set_keep_unknown_chunks(reader->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(reader->png, reader->info);
    reader->warned = false;
    int type = png_get_color_type(reader->png, reader->info);
    bool colour = type & PNG_COLOR_MASK_COLOR;
    bool keyed = colour && png_get_valid(reader->png, reader->info, PNG_INFO_tRNS);
    source->channels = keyed || type & PNG_COLOR_MASK_ALPHA ? 4 : colour ? 3 : 1;
    source->stored_channels = png_get_channels(reader->png, reader->info);
    source->sixteen_bits = png_get_bit_depth(reader->png, reader->info) == 16;
    source->size.width = (int32_t)png_get_image_width(reader->png, reader->info);
    source->size.height = (int32_t)png_get_image_height(reader->png, reader->info);
    return RF_OK;
}

rf_status rf_libpng_open(rf_libpng **reader, rf_image_source *source, rf_error *error) {
    if (!(*reader = rf_arena_alloc(source->scratch, sizeof **reader)))
        return rf_arena_failure(source->scratch, error);
    **reader = (rf_libpng){.source = source, .error = error};
    return read_header(*reader, source);
}

bool rf_libpng_is_interlaced(const rf_libpng *reader) {
    return png_get_interlace_type(reader->png, reader->info) != PNG_INTERLACE_NONE;
}

static void choose_output(rf_libpng *reader) {
    png_structp png = reader->png;
    if (reader->source->stored) {
        png_set_packing(png);
    } else {
        png_set_expand(png);
        png_set_strip_16(png);
        png_set_gray_to_rgb(png);
        png_set_add_alpha(png, 0xFF, PNG_FILLER_AFTER);
    }
    reader->passes = png_set_interlace_handling(png);
    png_read_update_info(png, reader->info);
    if (reader->source->stored)
        reader->stored_row = png_malloc(png, png_get_rowbytes(png, reader->info));
}

static void skip_to_row(rf_libpng *reader, int32_t row) {
    for (; reader->next_row < row; reader->next_row++)
        png_read_row(reader->png, NULL, NULL);
}

/* Makes pixels of one byte of each sample that `pass` gave to the rect. */
static void spread_samples(const rf_libpng *reader, int pass, int byte, uint8_t *row) {
    const rf_image_source *source = reader->source;
    bool interlaced = reader->passes > 1;
    if (interlaced && !PNG_ROW_IN_INTERLACE_PASS(reader->next_row, pass))
        return;
    size_t channels = source->stored_channels, sample_bytes = source->sixteen_bits ? 2 : 1;
    for (int32_t x = 0; x < source->rect.x.length; x++, row += RF_PIXEL_BYTES) {
        size_t column = source->rect.x.start + x;
        if (interlaced && !PNG_COL_IN_INTERLACE_PASS(column, pass))
            continue;
        const uint8_t *samples = reader->stored_row + column * channels * sample_bytes + byte;
        for (size_t i = 0; i < RF_PIXEL_BYTES; i++)
            row[i] = i < channels ? samples[i * sample_bytes] : 0xFF;
    }
}

static void read_row(rf_libpng *reader, int pass, const rf_image *image, int32_t y) {
    const rf_image_source *source = reader->source;
    uint8_t *row = rf_image_row(image, y);
    if (source->stored) {
        png_read_row(reader->png, reader->stored_row, NULL);
        spread_samples(reader, pass, 0, row);
        if (source->sixteen_bits)
            spread_samples(reader, pass, 1, rf_image_row(&source->low_bytes, y));
    } else {
        png_read_row(reader->png, row - source->rect.x.start * RF_PIXEL_BYTES, NULL);
    }
    reader->next_row++;
}

/* The rows below the rect are read too, since the checksums come after them. */
static void decode_band(rf_libpng *reader, const rf_image *image, rf_span band) {
    const rf_image_source *source = reader->source;
    if (!reader->passes)
        choose_output(reader);
    for (int pass = 0; pass < reader->passes; pass++) {
        skip_to_row(reader, source->rect.y.start + band.start);
        for (int32_t y = band.start; y < rf_span_end(band); y++)
            read_row(reader, pass, image, y);
        if (rf_span_end(band) == source->rect.y.length) {
            skip_to_row(reader, source->size.height);
            reader->next_row = 0;
        }
    }
}

rf_status rf_libpng_read_band(rf_libpng *reader, const rf_image *image, rf_span band,
                              rf_error *error) {
    const rf_image_source *source = reader->source;
    reader->error = error;
    if (setjmp(reader->failed))
        return error->status;
    decode_band(reader, image, band);
    if (rf_span_end(band) < source->rect.y.length)
        return RF_OK;
    /* Beyond the last row, libpng only warns of a wrong Adler-32, and reads at most one chunk. */
    bool unchecked = reader->warned || rf_png_has_pixels_at(source->encoded, reader->consumed);
    return unchecked ? rf_png_check_sums(source, error) : RF_OK;
}
