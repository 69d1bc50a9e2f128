/* Brightness, contrast and saturation round as Pillow's ImageEnhance does.
 * The loops take whole pixels and have no branches, so that compilers vectorise them. */
#include "image/color.h"

typedef struct {
    int32_t red, green, blue;
} color;

static inline color load_color(const uint8_t *row, int32_t x) {
    uint32_t pixel = rf_load_u32(row + (size_t)x * RF_PIXEL_BYTES);
    return (color){pixel & 0xFF, pixel >> 8 & 0xFF, pixel >> 16 & 0xFF};
}

static inline void store_color(uint8_t *row, int32_t x, color value) {
    uint8_t *at = row + (size_t)x * RF_PIXEL_BYTES;
    uint32_t alpha = rf_load_u32(at) & 0xFF000000u;
    uint32_t pixel = alpha | (uint32_t)(value.red | value.green << 8 | value.blue << 16);
    memcpy(at, &pixel, sizeof pixel);
}

/* ITU-R 601: 0.299, 0.587 and 0.114, in 16 bits. */
static inline int32_t luma(color value) {
    return (value.red * 19595 + value.green * 38470 + value.blue * 7471 + 0x8000) >> 16;
}

void rf_make_gray(uint8_t *row, int32_t width) {
    for (int32_t x = 0; x < width; x++) {
        int32_t gray = luma(load_color(row, x));
        store_color(row, x, (color){gray, gray, gray});
    }
}

static int32_t mean_luma(const rf_image *image) {
    int64_t sum = 0, area = rf_area(image->size);
    for (int32_t y = 0; y < image->size.height; y++) {
        const uint8_t *row = rf_image_row(image, y);
        for (int32_t x = 0; x < image->size.width; x++)
            sum += luma(load_color(row, x));
    }
    return (int32_t)((sum + area / 2) / area);
}

static inline int32_t stretch_level(int32_t level, int32_t gray, float factor) {
    int32_t stretched = (int32_t)((float)gray + factor * (float)(level - gray));
    return RF_MIN(RF_MAX(stretched, 0), 255);
}

/* Multiplies a colour's distance from `gray`. */
static inline color stretch(color value, int32_t gray, float factor) {
    return (color){stretch_level(value.red, gray, factor), stretch_level(value.green, gray, factor),
                   stretch_level(value.blue, gray, factor)};
}

/* A channel's level at `hue`, which is counted from that channel's own colour and is less than
 * two turns. */
static inline int32_t level_at_hue(int32_t hue, int32_t low, int32_t chroma) {
    hue -= hue >= 6 * chroma ? 6 * chroma : 0;
    int32_t rise = RF_MAX(2 * chroma - hue, hue - 4 * chroma);
    return low + RF_MIN(RF_MAX(rise, 0), chroma);
}

/* Rotates in HSV by `sixths` of a turn, in [0, 6]. Hue is kept multiplied by chroma, so that a
 * turn is 6 * chroma and nothing is divided. */
static inline color rotate_hue(color value, float sixths) {
    int32_t high = RF_MAX(RF_MAX(value.red, value.green), value.blue);
    int32_t low = RF_MIN(RF_MIN(value.red, value.green), value.blue), chroma = high - low;
    int32_t hue = 4 * chroma + value.red - value.green;
    hue = high == value.green ? 2 * chroma + value.blue - value.red : hue;
    hue = high == value.red ? value.green - value.blue : hue;
    hue += hue < 0 ? 6 * chroma : 0;
    hue += (int32_t)(sixths * (float)chroma + 0.5f);
    hue -= hue >= 6 * chroma ? 6 * chroma : 0;
    return (color){level_at_hue(hue, low, chroma), level_at_hue(hue + 4 * chroma, low, chroma),
                   level_at_hue(hue + 2 * chroma, low, chroma)};
}

void rf_adjust_color(const rf_image *image, rf_adjustment adjustment, float amount) {
    int32_t width = image->size.width;
    int32_t gray = adjustment == RF_CONTRAST ? mean_luma(image) : 0;
    float factor = RF_MIN(amount, 256); /* More changes nothing, and could overflow. */
    float sixths = 6 * (amount < 0 ? amount + 1 : amount);
    for (int32_t y = 0; y < image->size.height; y++) {
        uint8_t *row = rf_image_row(image, y);
        if (adjustment == RF_HUE) {
            for (int32_t x = 0; x < width; x++)
                store_color(row, x, rotate_hue(load_color(row, x), sixths));
        } else if (adjustment == RF_SATURATION) {
            for (int32_t x = 0; x < width; x++) {
                color value = load_color(row, x);
                store_color(row, x, stretch(value, luma(value), factor));
            }
        } else {
            for (int32_t x = 0; x < width; x++)
                store_color(row, x, stretch(load_color(row, x), gray, factor));
        }
    }
}
