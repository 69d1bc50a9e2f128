#include "image/codecs/png/chunks.h"
#include "image/codecs/png/libpng.h"
#include "image/kernels/color.h"

static rf_status open_png(rf_image_source *source, rf_error *error) {
    RF_TRY(rf_png_survey(source, error));
    rf_libpng *libpng;
    RF_TRY(rf_libpng_open(&libpng, source, error));
    source->state = libpng;
    return RF_OK;
}

static rf_status read_png_band(rf_image_source *source, const rf_image *image, rf_span band,
                               rf_error *error) {
    RF_TRY(rf_libpng_read_band(source->state, image, band, error));
    if (source->gray && !source->stored)
        for (int32_t y = band.start; y < rf_span_end(band); y++)
            rf_make_gray(rf_image_row(image, y), source->rect.x.length);
    return RF_OK;
}

static rf_status new_rows(rf_image *image, rf_image_source *source, int32_t rows, rf_error *error) {
    return rf_image_new_ring(image, source, rows, source->size.width, source->rect.x.start, error);
}

static rf_status start_png(rf_image_source *source, int32_t rows_at_once, rf_image *image,
                           rf_error *error) {
    int32_t height = source->rect.y.length;
    bool has_low_bytes = source->stored && source->sixteen_bits;
    /* No row of an interlaced image is complete before the last pass. */
    bool one_band = has_low_bytes || rf_libpng_is_interlaced(source->state);
    RF_TRY(new_rows(image, source, one_band ? height : rows_at_once, error));
    if (has_low_bytes) {
        RF_TRY(new_rows(&source->low_bytes, source, height, error));
        source->low_bytes.rows_ready = height;
    }
    if (!one_band)
        return RF_OK;
    image->rows_ready = height;
    return read_png_band(source, image, (rf_span){0, height}, error);
}

const rf_codec rf_png_codec = {.open = open_png, .start = start_png, .read_band = read_png_band};
