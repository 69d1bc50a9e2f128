/* Pixels in working memory.
 *
 * Whatever the file and the output hold, a pixel here is four bytes: red, green, blue, alpha.
 * One format means one version of each op, and vector lanes that never split a pixel. */
#pragma once

#include "core/arena.h"
#include "core/bytes.h"
#include "image/rect.h"

enum {
    RF_PIXEL_BYTES = 4,
    RF_MAX_SIDE = 1 << 28, /* Keeps a row's bytes, and the sum of a few sides, within int32_t. */
    RF_ROW_SLACK = 32,     /* Kernels may read this far past the end of any row. */
    RF_BAND_ROWS = 8,      /* A producer adds at most this many rows to a ring at a time. */
    RF_MOST_HALVINGS = 2,  /* Of an image's sides, while it is decoded. */
};

/* A side's length once it has been halved `halvings` times. */
static inline int32_t rf_reduced(int32_t length, int32_t halvings) {
    return ((length - 1) >> halvings) + 1;
}

typedef struct rf_image rf_image;
struct rf_image_source;

/* What adds rows to a ring: a decoder, or a resize. Bands come in order, from the top. */
typedef struct {
    rf_status (*make_band)(void *state, const rf_image *ring, rf_span band, rf_error *error);
    void *state;
} rf_producer;

/* Either all of its rows, or a ring of the latest ones that have been produced. */
struct rf_image {
    rf_size size;
    uint8_t *pixels;
    ptrdiff_t stride;
    int32_t row_mask;   /* Wraps a row number into the ring. All ones when there is none. */
    int32_t rows_ready; /* The rows from here down are still to be produced. */
    rf_producer producer;
};

static inline uint8_t *rf_image_row(const rf_image *image, int32_t y) {
    return image->pixels + (y & image->row_mask) * image->stride;
}

/* Rows at even distances in memory. */
typedef struct {
    uint8_t *first;
    ptrdiff_t stride;
    int32_t count;
} rf_rows;

/* A band never wraps around a ring. */
static inline rf_rows rf_rows_of(const rf_image *image, rf_span band) {
    return (rf_rows){rf_image_row(image, band.start), image->stride, band.length};
}

/* Makes a complete image a view of part of itself. */
static inline void rf_image_narrow(rf_image *image, rf_rect rect) {
    image->pixels = rf_image_row(image, rect.y.start) + rect.x.start * RF_PIXEL_BYTES;
    image->size = rf_rect_size(rect);
}

/* Rows are uninitialised, and may be written up to the next multiple of 64 bytes. */
rf_status rf_image_new(rf_image *image, rf_size size, rf_arena *scratch, rf_error *error);

/* An empty image for `source` to fill. Its reader may look at the last `rows_at_once` of the rows
 * that it has awaited. Each row has room for `row_pixels`, of which `skipped_pixels` lie before
 * the image's left edge, since decoders cannot start or stop at just any column. */
rf_status rf_image_new_ring(rf_image *image, struct rf_image_source *source, int32_t rows_at_once,
                            int32_t row_pixels, int32_t skipped_pixels, rf_error *error);

/* The rows that a producer adds next. */
static inline rf_span rf_image_band_at(const rf_image *image, int32_t y) {
    return (rf_span){y, RF_MIN(RF_BAND_ROWS, image->size.height - y)};
}

/* Runs the producer until the first `rows` rows are there. */
rf_status rf_image_await(rf_image *image, int32_t rows, rf_error *error);
