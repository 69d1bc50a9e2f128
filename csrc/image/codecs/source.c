#include "image/codecs/source.h"

#include <ctype.h>
#include <stdio.h>

#include "image/codecs/pillow.h"

/* In a pattern, '?' stands for any byte, '#' for a digit from 1 to 6, and '_' for white space. */
#define PATTERN(text) {(const uint8_t *)text, sizeof text - 1}

static const struct {
    rf_bytes pattern;
    const char *name;
    const rf_codec *codec;
} SUPPORTED[] = {
    {PATTERN("\xFF\xD8"), "JPEG", &rf_jpeg_codec},
    {PATTERN("\x89PNG"), "PNG", &rf_png_codec},
    {PATTERN("RIFF????WEBP"), "WebP", &rf_webp_codec},
    {PATTERN("BM????\0\0\0\0"), "BMP", &rf_pillow_codec},
    {PATTERN("BM?????????????\0\0\0"), "BMP", &rf_pillow_codec}, /* Its reserved bytes are used. */
    {PATTERN("GIF8"), "GIF", &rf_pillow_codec},
    {PATTERN("II*\0"), "TIFF", &rf_pillow_codec},
    {PATTERN("II+\0"), "TIFF", &rf_pillow_codec},
    {PATTERN("MM\0*"), "TIFF", &rf_pillow_codec},
    {PATTERN("P#_"), "PPM", &rf_pillow_codec},
};

static const struct {
    rf_bytes pattern;
    const char *name;
} UNSUPPORTED[] = {
    {PATTERN("????ftypavi"), "AVIF"},          {PATTERN("????ftyphe"), "HEIC"},
    {PATTERN("????ftypm?f1"), "HEIC or AVIF"}, {PATTERN("\xFF\x0A"), "JPEG XL"},
    {PATTERN("\0\0\0\x0CJXL "), "JPEG XL"},    {PATTERN("\xFF\x4F\xFF\x51"), "JPEG 2000"},
    {PATTERN("\0\0\0\x0CjP  "), "JPEG 2000"},
};

static bool matches(uint8_t byte, uint8_t wanted) {
    return wanted == '#'   ? byte >= '1' && byte <= '6'
           : wanted == '_' ? isspace(byte)
                           : wanted == '?' || wanted == byte;
}

static bool starts_with(rf_bytes data, rf_bytes pattern) {
    if (data.size < pattern.size)
        return false;
    for (size_t i = 0; i < pattern.size; i++)
        if (!matches(data.data[i], pattern.data[i]))
            return false;
    return true;
}

static bool is_markup(rf_bytes data) {
    size_t at = starts_with(data, (rf_bytes)PATTERN("\xEF\xBB\xBF")) ? 3 : 0;
    while (at < data.size && isspace(data.data[at]))
        at++;
    if (data.size - at < 2 || data.data[at] != '<')
        return false;
    int next = data.data[at + 1];
    return next == '!' || next == '?' || isalpha(next);
}

static rf_status refuse(rf_bytes data, rf_error *error) {
    if (!data.size)
        return rf_fail(error, RF_BAD_IMAGE, "the image is empty (0 bytes)");
    for (size_t i = 0; i < sizeof UNSUPPORTED / sizeof *UNSUPPORTED; i++)
        if (starts_with(data, UNSUPPORTED[i].pattern))
            return rf_fail(error, RF_BAD_IMAGE,
                           "%s images are not supported; convert this one to JPEG, PNG or WebP",
                           UNSUPPORTED[i].name);
    if (is_markup(data))
        return rf_fail(error, RF_BAD_IMAGE,
                       "found HTML or XML, not an image; a download may have saved an error page");

    enum { SHOWN = 8 };
    char start[3 * SHOWN + 1];
    for (size_t i = 0; i < RF_MIN(data.size, SHOWN); i++)
        snprintf(start + 3 * i, 4, " %02x", data.data[i]);
    return rf_fail(error, RF_BAD_IMAGE,
                   "not a JPEG, PNG, WebP, BMP, GIF, TIFF or PPM image: its %zu bytes start with%s",
                   data.size, start);
}

rf_status rf_image_source_open(rf_image_source *source, rf_error *error) {
    for (size_t i = 0; i < sizeof SUPPORTED / sizeof *SUPPORTED; i++) {
        if (starts_with(source->encoded, SUPPORTED[i].pattern)) {
            source->format = SUPPORTED[i].name;
            source->codec = SUPPORTED[i].codec;
            return source->codec->open(source, error);
        }
    }
    return refuse(source->encoded, error);
}

rf_status rf_fail_cut_short(const rf_image_source *source, const char *format, rf_error *error) {
    return rf_fail(error, RF_BAD_IMAGE, "the %s is truncated: it is cut short after %zu bytes",
                   format, source->encoded.size);
}
