/* Each table of progressive kernels gives libjpeg-turbo's pixels, whole and cropped. Files end at
 * an unmapped page. */
#include <sys/mman.h>

#include "../fuzz/require.h"
#include "core/cpu.h"
#include "image/codecs/jpeg/jpeg.h"
#include "image/codecs/jpeg/libjpeg.h"
#include "progressive_files.h"

enum { FILES = 400, ROOM = 1 << 20 };

static rf_image decode(rf_jpeg_choice choice, rf_image_source source) {
    rf_error error;
    rf_image image;
    rf_jpeg_choose(choice);
    REQUIRE(rf_image_source_open(&source, &error) == RF_OK);
    REQUIRE(source.codec->start(&source, source.rect.y.length, &image, &error) == RF_OK);
    REQUIRE(rf_image_await(&image, image.size.height, &error) == RF_OK);
    if (source.rect.y.length == source.size.height)
        REQUIRE(source.codec->read_trailer(&source, &error) == RF_OK && !source.suspicion);
    return image;
}

static void compare(rf_image_source source) {
    static const unsigned FEATURES[] = {0, ~(unsigned)RF_CPU_FAST_PDEP, ~0u};
    rf_image expected = decode(RF_JPEG_LIBJPEG, source);
    for (size_t i = 0; i < sizeof FEATURES / sizeof *FEATURES; i++) {
        rf_cpu_allow(FEATURES[i]);
        rf_image found = decode(RF_JPEG_OWN, source);
        for (int32_t y = 0; y < expected.size.height; y++)
            REQUIRE(!memcmp(rf_image_row(&found, y), rf_image_row(&expected, y),
                            (size_t)expected.size.width * RF_PIXEL_BYTES));
    }
    rf_arena_reset(source.scratch);
}

static rf_span draw_span(int32_t side) {
    int32_t start = below(side);
    return (rf_span){start, 1 + below(side - start)};
}

int main(void) {
    uint8_t *room = mmap(NULL, 2 * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(room != MAP_FAILED && !mprotect(room, ROOM, PROT_READ | PROT_WRITE));
    rf_arena scratch = {0};
    rf_image_source source = {
        .scratch = &scratch, .libjpeg = rf_libjpeg_new(), .max_scans = RF_MOST_SCANS};
    for (int i = 0; i < FILES; i++) {
        int most = i % 10 ? 50 : MOST_SIDE;
        rf_size size;
        size.width = 5 + below(most - 4), size.height = 1 + below(most);
        size_t bytes = write_progressive_file(size, room, ROOM);
        source.encoded = (rf_bytes){memmove(room + ROOM - bytes, room, bytes), bytes};
        source.rect = rf_whole_rect(size);
        for (int crop = 0; crop < 3; crop++) {
            source.gray = !below(4);
            compare(source);
            source.rect.x = draw_span(size.width), source.rect.y = draw_span(size.height);
        }
    }
    rf_libjpeg_free(source.libjpeg);
    rf_arena_release(&scratch);
    puts("progressive: ok");
}
