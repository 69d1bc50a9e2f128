/* Usage: decode recfeed|libjpeg-turbo PERCENT FILE...
 * Decodes the middle PERCENT of each side of each JPEG to RGBA, from memory, header included.
 * A getppid() on either side of each decoding marks it for counter.c. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <jpeglib.h>

#include "../../tests/fuzz/require.h"
#include "image/codecs/jpeg/huffman.h"
#include "image/codecs/jpeg/libjpeg.h"

static rf_span middle(int32_t side, int32_t percent) {
    int32_t length = RF_MAX(side * percent / 100, 1);
    return (rf_span){(side - length) / 2, length};
}

/* As in a first epoch: without seek points. */
static void decode_with_recfeed(rf_bytes file, int32_t percent) {
    static rf_huffman_tables huffman;
    static rf_arena scratch;
    static rf_libjpeg *libjpeg;
    REQUIRE(libjpeg || (libjpeg = rf_libjpeg_new()));
    rf_image_source source = {.encoded = file,
                              .scratch = &scratch,
                              .libjpeg = libjpeg,
                              .huffman = &huffman,
                              .max_scans = 500};
    rf_error error;
    rf_image image;
    REQUIRE(rf_image_source_open(&source, &error) == RF_OK);
    source.rect.x = middle(source.size.width, percent);
    source.rect.y = middle(source.size.height, percent);
    REQUIRE(source.codec->start(&source, 1, &image, &error) == RF_OK);
    REQUIRE(rf_image_await(&image, source.rect.y.length, &error) == RF_OK);
    rf_arena_reset(&scratch);
}

/* With its default settings and its fast way through Huffman codes. It crops, skips the rows above
 * and stops at the last row, as ours does. */
static void decode_with_libjpeg(rf_bytes file, int32_t percent) {
    static struct jpeg_error_mgr errors;
    static struct jpeg_decompress_struct info;
    if (!info.err) {
        info.err = jpeg_std_error(&errors);
        jpeg_create_decompress(&info);
    }
    jpeg_mem_src(&info, file.data, file.size);
    jpeg_read_header(&info, TRUE);
    info.out_color_space = JCS_EXT_RGBA;
    jpeg_start_decompress(&info);
    rf_span x = middle(info.output_width, percent), y = middle(info.output_height, percent);
    JDIMENSION left = x.start, width = x.length, end = rf_span_end(y);
    jpeg_crop_scanline(&info, &left, &width);
    jpeg_skip_scanlines(&info, y.start);
    JSAMPARRAY rows = info.mem->alloc_sarray((j_common_ptr)&info, JPOOL_IMAGE,
                                             width * RF_PIXEL_BYTES, RF_BAND_ROWS);
    while (info.output_scanline < end)
        jpeg_read_scanlines(&info, rows, RF_MIN(end - info.output_scanline, RF_BAND_ROWS));
    jpeg_abort_decompress(&info);
}

int main(int argc, char **argv) {
    static uint8_t bytes[64 << 20];
    REQUIRE(argc > 3);
    bool own = strcmp(argv[1], "recfeed") == 0;
    int32_t percent = atoi(argv[2]);
    for (int i = 3; i < argc; i++) {
        FILE *stream = fopen(argv[i], "rb");
        REQUIRE(stream);
        rf_bytes file = {bytes, fread(bytes, 1, sizeof bytes, stream)};
        REQUIRE(feof(stream) && fclose(stream) == 0);
        getppid();
        (own ? decode_with_recfeed : decode_with_libjpeg)(file, percent);
        getppid();
    }
}
