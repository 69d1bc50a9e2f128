/* An encoded image, and the interface that every decoder stands behind. */
#pragma once

#include "image/codecs/seek_point.h"
#include "image/image.h"

typedef struct rf_image_source {
    /* Set by the caller. */
    rf_bytes encoded;
    rf_arena *scratch;
    struct rf_libjpeg *libjpeg;
    struct rf_huffman_tables *huffman;
    bool gray; /* Put luma in all three colour channels. */
    /* Put the file's own channel i in byte i of a pixel: no palette, scaling or transparency. */
    bool stored;
    bool lenient; /* Accept a JPEG that libjpeg-turbo has to complete. */
    int32_t max_scans;
    rf_rect rect;     /* The part to decode. Needed from `start` on. */
    int32_t halvings; /* Of the sides, if the codec can_reduce. `rect` is then at that size. */
    rf_seek_point *seek_points; /* NULL, or seek_point_count of them. Needed from `start` on. */

    /* Set by rf_image_source_open. */
    const struct rf_codec *codec;
    void *state; /* The codec's own. */
    const char *format;
    rf_size size;
    int32_t channels; /* 1 for grey, 3 for colour, or 4 if it has transparency. */
    rf_bytes exif;    /* Empty when there is none. */
    size_t seek_point_count;
    int32_t stored_channels; /* What `stored` gives: 1 to 4. If left 0, it is `channels`. */
    bool sixteen_bits;

    /* Set by `start`, for `stored` with sixteen bits. The image is then complete, and has each
     * value's high byte. */
    rf_image low_bytes;

    size_t most_bits; /* Set by `can_reduce`: a rect that has more is too detailed for halvings. */

    bool completed; /* Set by any call: `lenient` let it make pixels up. */

    /* Set by any call: a sign of damage that does not stop decoding, in words. Or NULL. */
    const char *suspicion;
} rf_image_source;

/* A caller may stop after any call, so a codec keeps nothing that needs freeing. */
typedef struct rf_codec {
    /* Reads the header. This or `start` fails for a file that is cut short, since a rect may never
     * reach the place. Allocates nothing that grows with the size that the header claims. */
    rf_status (*open)(rf_image_source *source, rf_error *error);

    /* Makes `image` the source's rect, complete or as a ring (see rf_image_new_ring).
     * Its pixels are exactly those that a decode of the whole image has there. */
    rf_status (*start)(rf_image_source *source, int32_t rows_at_once, rf_image *image,
                       rf_error *error);

    /* Decodes the next rows of a ring. Bands come in order, from the top. */
    rf_status (*read_band)(rf_image_source *source, const rf_image *image, rf_span band,
                           rf_error *error);

    /* Optional. Once the whole image is decoded, reads what follows it for signs of damage. */
    rf_status (*read_trailer)(rf_image_source *source, rf_error *error);

    /* Optional. Whether to try the source's rect with `halvings`, each pixel being about the mean
     * of those that it stands for. If that fails with RF_BAD_IMAGE, it can be started again
     * without. */
    bool (*can_reduce)(rf_image_source *source);
} rf_codec;

extern const rf_codec rf_jpeg_codec, rf_png_codec, rf_webp_codec;

/* Chooses a codec by content, and opens the image with it. */
rf_status rf_image_source_open(rf_image_source *source, rf_error *error);

static inline int32_t rf_stored_channels(const rf_image_source *source) {
    return source->stored_channels ? source->stored_channels : source->channels;
}

/* For codecs: the failure for a `format` file whose end is missing. */
rf_status rf_fail_cut_short(const rf_image_source *source, const char *format, rf_error *error);
