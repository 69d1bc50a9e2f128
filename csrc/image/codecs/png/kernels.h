/* The PNG decoder's inner loops. Every table gives the same results. */
#pragma once

#include "image/codecs/png/inflate.h"

enum {
    RF_PNG_ROWS_AT_ONCE = 8,
    RF_PNG_MARGIN = 128,  /* `unfilter` may read this far before and after any filtered row. */
    RF_PNG_OPAQUE = 0xFF, /* In `take`: this byte of the pixel is 255. */
};

typedef enum {
    RF_FILTER_NONE,
    RF_FILTER_SUB,
    RF_FILTER_UP,
    RF_FILTER_AVERAGE,
    RF_FILTER_PAETH,
} rf_png_filter;

/* Filters never mix the bytes of a pixel. So bytes can be picked first, and unfiltered after: one
 * loop then serves every colour type, and 16-bit samples cost no more than 8-bit ones. */
typedef struct {
    const uint8_t *filtered; /* Each row is a valid rf_png_filter, and then its pixels. */
    size_t stride;
    int32_t count; /* 1 to RF_PNG_ROWS_AT_ONCE. */
    int32_t width;
    int32_t pixel_bytes;  /* In the file: 1 to 8. */
    uint8_t take[4];      /* The byte of the file's pixel that each byte of ours comes from. */
    const uint8_t *above; /* The last row's result, or zeros. Has RF_PNG_MARGIN after it. */
    /* Any of these may be `above`, which then ends as the last such row. */
    uint8_t *out[RF_PNG_ROWS_AT_ONCE];
} rf_png_rows;

typedef struct {
    /* See inflate_loop.h. */
    uint8_t *(*inflate_block)(rf_png_inflater *inflater, const uint8_t *history, uint8_t *out,
                              const uint8_t *stop);
    /* Writes exactly `width` four-byte pixels to each row. */
    void (*unfilter)(const rf_png_rows *rows);
} rf_png_kernels;

extern const rf_png_kernels rf_png_kernels_plain, rf_png_kernels_avx2, rf_png_kernels_neon;

const rf_png_kernels *rf_best_png_kernels(void);

uint8_t *rf_png_inflate_block_plain(rf_png_inflater *inflater, const uint8_t *history, uint8_t *out,
                                    const uint8_t *stop);

/* For rows with at most a byte to a pixel. `row` holds the one above, and is replaced. */
void rf_png_unfilter_bytes(rf_png_filter filter, const uint8_t *filtered, size_t size,
                           uint8_t *row);
