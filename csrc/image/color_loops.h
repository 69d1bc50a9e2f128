/* The colour kernels, written once. They take whole pixels and have no branches, so each table of
 * kernels has the compiler vectorise them for its own instruction set.
 * Brightness, contrast and saturation round as Pillow's ImageEnhance does. */
#pragma once

#include "image/kernels.h"

#define RF_LOOP static inline __attribute__((always_inline))

typedef struct {
    int32_t red, green, blue;
} color;

RF_LOOP color load_color(const uint8_t *row, int32_t x) {
    uint32_t pixel = rf_load_u32(row + (size_t)x * RF_PIXEL_BYTES);
    return (color){pixel & 0xFF, pixel >> 8 & 0xFF, pixel >> 16 & 0xFF};
}

RF_LOOP void store_color(uint8_t *row, int32_t x, color value) {
    uint8_t *at = row + (size_t)x * RF_PIXEL_BYTES;
    uint32_t alpha = rf_load_u32(at) & 0xFF000000u;
    uint32_t pixel = alpha | (uint32_t)(value.red | value.green << 8 | value.blue << 16);
    memcpy(at, &pixel, sizeof pixel);
}

/* ITU-R 601: 0.299, 0.587 and 0.114, in 16 bits. */
RF_LOOP int32_t luma(color value) {
    return (value.red * 19595 + value.green * 38470 + value.blue * 7471 + 0x8000) >> 16;
}

RF_LOOP int32_t stretch_level(int32_t level, int32_t gray, float factor) {
    int32_t stretched = (int32_t)((float)gray + factor * (float)(level - gray));
    return RF_MIN(RF_MAX(stretched, 0), 255);
}

/* Multiplies a colour's distance from `gray`. */
RF_LOOP color stretch(color value, int32_t gray, float factor) {
    return (color){stretch_level(value.red, gray, factor), stretch_level(value.green, gray, factor),
                   stretch_level(value.blue, gray, factor)};
}

/* A channel's level at `hue`, which is counted from that channel's own colour and is less than
 * two turns. */
RF_LOOP int32_t level_at_hue(int32_t hue, int32_t low, int32_t chroma) {
    hue -= hue >= 6 * chroma ? 6 * chroma : 0;
    int32_t rise = RF_MAX(2 * chroma - hue, hue - 4 * chroma);
    return low + RF_MIN(RF_MAX(rise, 0), chroma);
}

/* Rotates in HSV. Hue is kept multiplied by chroma, so that a
 * turn is 6 * chroma and nothing is divided. */
RF_LOOP color rotate_hue(color value, float sixths) {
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

RF_LOOP int64_t sum_luma_loop(const uint8_t *row, int32_t width) {
    int64_t sum = 0;
    for (int32_t x = 0; x < width; x++)
        sum += luma(load_color(row, x));
    return sum;
}

RF_LOOP void stretch_loop(uint8_t *row, int32_t width, int32_t gray, float factor) {
    for (int32_t x = 0; x < width; x++)
        store_color(row, x, stretch(load_color(row, x), gray, factor));
}

RF_LOOP void saturate_loop(uint8_t *row, int32_t width, float factor) {
    for (int32_t x = 0; x < width; x++) {
        color value = load_color(row, x);
        store_color(row, x, stretch(value, luma(value), factor));
    }
}

RF_LOOP void rotate_hue_loop(uint8_t *row, int32_t width, float sixths) {
    for (int32_t x = 0; x < width; x++)
        store_color(row, x, rotate_hue(load_color(row, x), sixths));
}
