/* The half of our JPEG decoder that baseline and progressive files share: blocks of coefficients
 * become a plane of samples for each component, and those become rows of pixels.
 *
 * The decoder gives libjpeg-turbo's pixels or gives up. Only libjpeg-turbo says that a file is bad.
 * Both read equally far into the file, so no damage hides. */
#pragma once

#include "image/codecs/jpeg/kernels.h"
#include "image/codecs/source.h"

typedef struct {
    rf_block_pair quantizers;
    int32_t blocks_across, blocks_down; /* In an MCU: 1 or 2. Set even if it is not needed. */
    int32_t halvings, block_side;       /* In samples, once halved. */
    uint8_t *samples;                   /* A ring of rows, from the first MCU that is needed. */
    ptrdiff_t stride;
    int32_t row_mask;
} rf_plane;

/* The first member of a baseline or progressive decoder. */
typedef struct rf_planes {
    /* Calls rf_planes_transform for the needed columns of a row of MCUs, if the row is needed. Rows
     * come in order from the image's top. False to give up. */
    bool (*read_mcu_row)(struct rf_planes *planes, int32_t row);

    /* After the image's last row: whether libjpeg-turbo would find nothing more to remark on. */
    bool (*is_at_end)(const struct rf_planes *planes);

    const rf_jpeg_kernels *kernels;
    rf_plane of[RF_JPEG_COMPONENTS];
    int32_t count; /* Of those that are needed: just luma for a grey result. */
    int32_t mcus_across, mcus_down;
    rf_span columns, rows; /* The MCUs that the rect needs. */

    int32_t x_shift, y_shift; /* Of the chroma that is used. */
    rf_size mcu, chroma_size; /* In pixels and in samples. */
    rf_rect rect;
    int32_t rows_read;
    rf_convert_row *convert;
} rf_planes;

/* Sets all but the two functions, for the source's rect. False when its scratch has no room. */
bool rf_planes_start(rf_planes *planes, const rf_image_source *source, const rf_jpeg_frame *frame);

/* Transforms `blocks` of one of a component's rows of blocks, and zeroes `pairs`, which holds them.
 * The span counts from the first needed column, and its start is even. False to give up. */
bool rf_planes_transform(const rf_planes *planes, int32_t component, int32_t block_row,
                         rf_span blocks, rf_block_pair *pairs);

/* The pixels that each row has before the rect's left edge. */
int32_t rf_planes_skipped_pixels(const rf_planes *planes);

/* As rf_codec's read_band. False when the decoder gives up, which is final. */
bool rf_planes_read_band(rf_planes *planes, const rf_image *image, rf_span band);
