#include "image/store.h"

/* The output as planes of rows of levels. An interleaved image is one plane. */
typedef struct {
    const rf_kernels *kernels;
    const rf_format *format;
    int32_t width;
    size_t row_levels, plane_levels;
    rf_scale scale;  /* For floats. */
    uint8_t *levels; /* For interleaved floats: room for a row. */
} storer;

static void prepare_scale(rf_scale *scale, const rf_format *format) {
    int32_t channels = format->channels.count;
    for (int32_t i = 0; i < RF_SCALE_PERIOD; i++) {
        int32_t channel = i % channels;
        scale->gain[i] = i < channels ? (float)(1 / (255 * RF_LEVEL_PREFACTOR * format->std[i]))
                                      : scale->gain[channel];
        scale->bias[i] =
            i < channels ? (float)(-format->mean[i] / format->std[i]) : scale->bias[channel];
    }
}

static void store_row(const storer *to, const uint8_t *row, size_t y, void *output) {
    rf_channels channels = to->format->channels;
    if (!to->format->floats) {
        to->kernels->interleave(row, to->width, channels, (uint8_t *)output + y * to->row_levels);
        return;
    }
    float *out = (float *)output + y * to->row_levels;
    if (!to->format->planar) {
        to->kernels->interleave(row, to->width, channels, to->levels);
        to->kernels->scale(to->levels, (int32_t)to->row_levels, &to->scale, out);
        return;
    }
    for (int32_t i = 0; i < channels.count; i++, out += to->plane_levels)
        to->kernels->scale_plane(row, to->width, channels.order[i], to->scale.gain[i],
                                 to->scale.bias[i], out);
}

static void store_band(const storer *to, const rf_image *image, rf_span band, bool mirrored,
                       void *output) {
    if (to->format->planar && !to->format->floats) {
        to->kernels->separate(rf_rows_of(image, band), to->width, to->format->channels, mirrored,
                              (uint8_t *)output + band.start * to->row_levels, to->plane_levels);
        return;
    }
    for (int32_t y = band.start; y < rf_span_end(band); y++) {
        if (mirrored)
            to->kernels->reverse(rf_image_row(image, y), to->width);
        store_row(to, rf_image_row(image, y), y, output);
    }
}

rf_status rf_store(rf_image *image, bool mirrored, const rf_format *format, void *output,
                   rf_arena *scratch, rf_error *error) {
    storer to = {.kernels = rf_best_kernels(), .format = format, .width = image->size.width};
    to.row_levels = (size_t)to.width * (format->planar ? 1 : format->channels.count);
    to.plane_levels = to.row_levels * image->size.height;
    if (format->floats)
        prepare_scale(&to.scale, format);
    if (format->floats && !format->planar && !(to.levels = rf_arena_alloc(scratch, to.row_levels)))
        return rf_arena_failure(scratch, error);
    for (int32_t y = 0; y < image->size.height; y += RF_BAND_ROWS) {
        rf_span band = rf_image_band_at(image, y);
        RF_TRY(rf_image_await(image, rf_span_end(band), error));
        store_band(&to, image, band, mirrored, output);
    }
    return RF_OK;
}
