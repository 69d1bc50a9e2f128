/* Our JPEG decoder against libjpeg-turbo, on generated files, whole, cropped and reduced. */
#include "inputs.h"

#include <jpeglib.h>

#include "image/codecs/jpeg/huffman.h"
#include "image/codecs/jpeg/jpeg.h"
#include "image/codecs/jpeg/libjpeg.h"

enum { ROUNDS = 80, CROPS = 3, MOST_SIDE = 150, OWN_LEAST_WIDTH = 5 };

typedef struct {
    int components, across, down; /* Luma's blocks in an MCU. */
    bool own;                     /* Our decoder must take it. */
} sampling;

static const sampling SAMPLINGS[] = {
    {1, 1, 1, true}, {3, 1, 1, true},  {3, 2, 1, true},  {3, 1, 2, true},
    {3, 2, 2, true}, {3, 4, 1, false}, {3, 1, 4, false},
};

/* Mostly a small one, within a pixel of a whole number of blocks. */
static int32_t new_side(void) {
    int32_t side = between(0, 2) ? 8 * between(0, 6) + between(-1, 1) : between(1, MOST_SIDE);
    return side < 1 ? between(1, 6) : side;
}

/* Ramps with hard edges where they wrap, under any amount of noise. */
static void paint(struct jpeg_compress_struct *info) {
    int32_t noise = (1 << between(0, 8)) - 1, across = between(0, 9), down = between(0, 9);
    uint8_t levels[MOST_SIDE * 3], *row = levels;
    for (uint32_t y = 0; y < info->image_height; y++) {
        for (uint32_t i = 0; i < info->image_width * 3; i++)
            row[i] = (uint8_t)((i / 3 * across + y * down) * (i % 3 + 1) + between(0, noise));
        jpeg_write_scanlines(info, &row, 1);
    }
}

static rf_bytes new_file(rf_size size, sampling kind, bool progressive) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL;
    unsigned long count = 0;
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &bytes, &count);
    info.image_width = size.width, info.image_height = size.height;
    info.input_components = 3, info.in_color_space = JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_set_colorspace(&info, kind.components == 1 ? JCS_GRAYSCALE : JCS_YCbCr);
    info.comp_info[0].h_samp_factor = kind.across, info.comp_info[0].v_samp_factor = kind.down;
    jpeg_set_quality(&info, between(0, 3) ? between(5, 99) : 100, TRUE);
    info.optimize_coding = between(0, 1);
    info.restart_interval = between(0, 1) ? between(1, 12) : 0;
    if (progressive)
        jpeg_simple_progression(&info);
    jpeg_start_compress(&info, TRUE);
    paint(&info);
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    rf_bytes file = {guarded_copy(bytes, count), count};
    free(bytes);
    return file;
}

/* With none of our code. Grey is one byte a pixel. */
static const uint8_t *decode_with_libjpeg(rf_bytes file, bool gray, int32_t halvings) {
    static uint8_t pixels[MOST_SIDE * MOST_SIDE * RF_PIXEL_BYTES];
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct info = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, file.data, file.size);
    jpeg_read_header(&info, TRUE);
    info.out_color_space = gray ? JCS_GRAYSCALE : JCS_EXT_RGBA;
    info.scale_num = 1, info.scale_denom = 1 << halvings;
    jpeg_start_decompress(&info);
    for (uint8_t *row = pixels; info.output_scanline < info.output_height;
         row += info.output_width * info.output_components)
        jpeg_read_scanlines(&info, &row, 1);
    jpeg_destroy_decompress(&info);
    return pixels;
}

static void check_rect(rf_image_source source, const uint8_t *whole) {
    rf_error error;
    rf_image image;
    rf_rect rect = source.rect;
    REQUIRE(rf_image_source_open(&source, &error) == RF_OK);
    source.rect = rect;
    REQUIRE(source.codec->start(&source, 1, &image, &error) == RF_OK);
    for (int32_t y = 0; y < rect.y.length; y++) {
        REQUIRE(rf_image_await(&image, y + 1, &error) == RF_OK);
        const uint8_t *row = rf_image_row(&image, y);
        size_t first = (size_t)(rect.y.start + y) * rf_reduced(source.size.width, source.halvings) +
                       rect.x.start;
        if (source.gray) {
            for (int32_t i = 0; i < rect.x.length * RF_PIXEL_BYTES; i++)
                REQUIRE(row[i] ==
                        (i % RF_PIXEL_BYTES < 3 ? whole[first + i / RF_PIXEL_BYTES] : 255));
        } else {
            REQUIRE(!memcmp(row, whole + first * RF_PIXEL_BYTES, rect.x.length * RF_PIXEL_BYTES));
        }
    }
    rf_arena_reset(source.scratch);
}

static rf_span span_within(int32_t side) {
    int32_t start = between(0, side - 1);
    return (rf_span){start, between(1, side - start)};
}

/* The whole image comes last, so that crops both leave seek points and jump to them. */
static void check_file(rf_image_source source, sampling kind, bool progressive) {
    rf_size size;
    size.width = new_side(), size.height = new_side();
    rf_seek_point seek_points[MOST_SIDE] = {0};
    source.seek_points = seek_points;
    source.encoded = new_file(size, kind, progressive);
    source.gray = !between(0, 4);
    bool own = kind.own && (kind.across == 1 || size.width >= OWN_LEAST_WIDTH);
    rf_jpeg_choose(own ? RF_JPEG_OWN : RF_JPEG_FASTEST);
    if (own && size.width >= RF_LEAST_REDUCED_WIDTH && between(0, 1)) {
        source.halvings = between(1, RF_MOST_HALVINGS);
        size = (rf_size){rf_reduced(size.width, source.halvings),
                         rf_reduced(size.height, source.halvings)};
        source.most_bits = SIZE_MAX;
    }

    const uint8_t *whole = decode_with_libjpeg(source.encoded, source.gray, source.halvings);
    for (int32_t i = 0; i < CROPS; i++) {
        source.rect.x = span_within(size.width), source.rect.y = span_within(size.height);
        check_rect(source, whole);
    }
    source.rect = (rf_rect){.x = {0, size.width}, .y = {0, size.height}};
    check_rect(source, whole);
    free_guarded();
}

int main(void) {
    static rf_huffman_tables huffman;
    rf_arena scratch = {0};
    rf_image_source source = {
        .scratch = &scratch, .libjpeg = rf_libjpeg_new(), .huffman = &huffman, .max_scans = 100};
    REQUIRE(source.libjpeg);
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < sizeof SAMPLINGS / sizeof *SAMPLINGS; i++) {
            check_file(source, SAMPLINGS[i], false);
            check_file(source, SAMPLINGS[i], true);
        }
    }
    rf_libjpeg_free(source.libjpeg);
    rf_arena_release(&scratch);
    puts("jpeg_decoder: ok");
}
