#include "image/codecs/raw.h"

#include <inttypes.h>

#include "image/kernels/color.h"

static rf_status start(rf_image_source *source, int32_t rows_at_once, rf_image *image,
                       rf_error *error) {
    return rf_image_new_ring(image, source, rows_at_once, source->rect.x.length, 0, error);
}

static void expand_gray(const uint8_t *restrict in, ptrdiff_t width, uint8_t *restrict out) {
    for (ptrdiff_t x = 0; x < width; x++) {
        uint32_t pixel = in[x] * 0x010101u | 0xFF000000u;
        memcpy(out + x * RF_PIXEL_BYTES, &pixel, sizeof pixel);
    }
}

/* Moves four bytes at a time, except where that would read past the row. */
static void expand(const uint8_t *in, int32_t channels, ptrdiff_t width, uint8_t *out) {
    for (ptrdiff_t x = 0; x < width - 1; x++, in += channels, out += RF_PIXEL_BYTES) {
        uint32_t pixel = rf_load_u32(in) | 0xFF000000u;
        memcpy(out, &pixel, sizeof pixel);
    }
    memset(out, 255, RF_PIXEL_BYTES);
    memcpy(out, in, channels);
}

static rf_status read_band(rf_image_source *source, const rf_image *image, rf_span band,
                           rf_error *error) {
    (void)error;
    const int32_t channels = source->stored_channels, width = image->size.width;
    for (int32_t y = band.start; y < rf_span_end(band); y++) {
        size_t first =
            (size_t)(source->rect.y.start + y) * source->size.width + source->rect.x.start;
        const uint8_t *in = source->encoded.data + first * channels;
        uint8_t *out = rf_image_row(image, y);
        if (channels == 1)
            expand_gray(in, width, out);
        else if (channels == RF_PIXEL_BYTES)
            memcpy(out, in, (size_t)width * RF_PIXEL_BYTES);
        else
            expand(in, channels, width, out);
        if (source->gray && channels > 1)
            rf_make_gray(out, width);
    }
    return RF_OK;
}

static const rf_codec raw_codec = {.start = start, .read_band = read_band};

/* The bytes that each pixel has, or 0 if they cannot be shared out. */
static int64_t bytes_a_pixel(size_t size, rf_raw_shape shape) {
    if (RF_MIN(shape.height, shape.width) < 1 || RF_MAX(shape.height, shape.width) > RF_MAX_SIDE)
        return 0;
    int64_t area = shape.height * shape.width;
    return (int64_t)size % area ? 0 : (int64_t)size / area;
}

/* Two or four bytes a pixel are never guessed to be channels: they may be one wider value. */
static bool fits(size_t size, rf_raw_shape shape) {
    int64_t bytes = bytes_a_pixel(size, shape);
    return shape.channels ? bytes && bytes == shape.channels : bytes == 1 || bytes == 3;
}

/* Says why `size` bytes are not raw pixels, after a message that says what else they are not. */
static rf_status explain_misfit(size_t size, rf_raw_shape shape, rf_error *error) {
    rf_error_append(error,
                    "%zu bytes are not raw uint8 pixels of height %" PRId64 ", width %" PRId64,
                    size, shape.height, shape.width);
    if (shape.channels)
        rf_error_append(error, " and depth %" PRId64, shape.channels);
    else
        rf_error_append(error, " and a depth of 1 or 3; any other depth must be stated");
    int64_t bytes = bytes_a_pixel(size, shape);
    if (bytes == 1 || bytes == 3) /* The depth is another image's, as it is beside a mask. */
        rf_error_append(error, ". They fit image_shape=(%" PRId64 ", %" PRId64 ", %" PRId64 ")",
                        shape.height, shape.width, bytes);
    else if (bytes)
        rf_error_append(error,
                        ". They make %" PRId64 " bytes a pixel; ExampleLoader reads other types "
                        "than uint8, with Feature(raw=True)",
                        bytes);
    return RF_BAD_IMAGE;
}

rf_status rf_image_source_open_raw(rf_image_source *source, rf_raw_shape shape, rf_error *error) {
    size_t size = source->encoded.size;
    if (!fits(size, shape)) {
        rf_fail(error, RF_BAD_IMAGE, "the image's ");
        return explain_misfit(size, shape, error);
    }
    int64_t channels = bytes_a_pixel(size, shape);
    if (channels > RF_PIXEL_BYTES || (channels == 2 && !source->stored))
        return rf_fail(error, RF_BAD_IMAGE,
                       "these raw pixels have %" PRId64 " channels, and an image has 1, 3 or 4, or "
                       "2 with mode=\"stored\"; ExampleLoader reads any, with Feature(raw=True)",
                       channels);
    source->codec = &raw_codec;
    source->format = "raw";
    source->size = (rf_size){(int32_t)shape.width, (int32_t)shape.height};
    source->channels = source->stored_channels = (int32_t)channels;
    return RF_OK;
}

#define HAS_AT(data, at, text)                                                                     \
    ((data).size >= (at) + sizeof text - 1 && !memcmp((data).data + (at), text, sizeof text - 1))

static bool has_scan_header(rf_bytes data) {
    for (size_t at = 2; at + 5 <= data.size; at++)
        if (HAS_AT(data, at, "\xFF\xDA\0") && data.data[at + 3] == 6 + 2 * data.data[at + 4])
            return true;
    return false;
}

/* Asks for more than a signature, which pixels can have by chance, and for less than a sound file,
 * so that a damaged one is not taken for pixels. */
static bool has_header(rf_bytes data) {
    if (HAS_AT(data, 0, "\xFF\xD8"))
        return has_scan_header(data);
    if (data.size < 16)
        return false;
    uint32_t word = rf_load_u32(data.data + 4);
    return (HAS_AT(data, 0, "\x89PNG") && HAS_AT(data, 12, "IHDR")) ||
           (HAS_AT(data, 0, "RIFF") && HAS_AT(data, 8, "WEBPVP8")) ||
           (HAS_AT(data, 0, "BM") && rf_load_u32(data.data + 2) == data.size) ||
           HAS_AT(data, 0, "GIF87a") || HAS_AT(data, 0, "GIF89a") ||
           (HAS_AT(data, 0, "II*\0") && word >= 8 && word < data.size) ||
           (HAS_AT(data, 0, "MM\0*") && word && __builtin_bswap32(word) < data.size);
}

rf_status rf_image_source_open_either(rf_image_source *source, rf_raw_shape shape,
                                      rf_error *error) {
    rf_bytes data = source->encoded;
    if (fits(data.size, shape) && !has_header(data))
        return rf_image_source_open_raw(source, shape, error);
    rf_status status = rf_image_source_open(source, error);
    if (status != RF_BAD_IMAGE || !data.size || has_header(data))
        return status;
    if (shape.height || shape.width) {
        rf_error_append(error, ". Its ");
        return explain_misfit(data.size, shape, error);
    }
    if (!source->codec)
        rf_error_append(error, ". Raw pixels need their height and width in the record, or "
                               "image_shape=(height, width, channels)");
    return status;
}
