#include "image/image.h"

#include "image/codecs/source.h"

enum { CACHE_LINE = 64 };

rf_status rf_image_new(rf_image *image, rf_size size, rf_arena *scratch, rf_error *error) {
    size_t stride = rf_round_up((size_t)size.width * RF_PIXEL_BYTES, CACHE_LINE);
    *image = (rf_image){
        .size = size,
        .pixels = rf_arena_alloc(scratch, stride * size.height + RF_ROW_SLACK),
        .stride = (ptrdiff_t)stride,
        .row_mask = -1,
        .rows_ready = size.height,
    };
    return image->pixels ? RF_OK : rf_arena_failure(scratch, error);
}

static rf_status decode_band(void *state, const rf_image *ring, rf_span band, rf_error *error) {
    rf_image_source *source = state;
    return source->codec->read_band(source, ring, band, error);
}

rf_status rf_image_new_ring(rf_image *image, rf_image_source *source, int32_t rows_at_once,
                            int32_t row_pixels, int32_t skipped_pixels, rf_error *error) {
    rf_size size = rf_rect_size(source->rect);
    int32_t rows = RF_BAND_ROWS;
    while (rows < size.height && rows < rows_at_once + RF_BAND_ROWS - 1)
        rows *= 2;
    rf_size held = {row_pixels, RF_MIN(rows, size.height)};
    RF_TRY(rf_image_new(image, held, source->scratch, error));
    image->size = size;
    image->pixels += skipped_pixels * RF_PIXEL_BYTES;
    image->row_mask = rows - 1;
    image->rows_ready = 0;
    image->producer = (rf_producer){decode_band, source};
    return RF_OK;
}

rf_status rf_image_await(rf_image *image, int32_t rows, rf_error *error) {
    while (image->rows_ready < rows) {
        rf_span band = rf_image_band_at(image, image->rows_ready);
        RF_TRY(image->producer.make_band(image->producer.state, image, band, error));
        image->rows_ready += band.length;
    }
    return RF_OK;
}
