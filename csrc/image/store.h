/* The last stage: working pixels to the output's channels, layout and type. */
#pragma once

#include "image/kernels/floats.h"
#include "image/kernels/kernels.h"

typedef struct {
    rf_channels channels;
    bool planar; /* CHW, as opposed to HWC. */
    bool floats; /* Output channel i is (level / 255 - mean[i]) / std[i], as a float. */
    rf_float_type float_type;
    double mean[RF_PIXEL_BYTES], std[RF_PIXEL_BYTES];
} rf_format;

/* Awaits the rows of `image` a band at a time. If `mirrored`, it flips them on the way, and may
 * leave them flipped. Floats are stored as float32, whatever their type. */
rf_status rf_store(rf_image *image, bool mirrored, const rf_format *format, void *output,
                   rf_arena *scratch, rf_error *error);
