/* Where an image's pixels went, for other images to follow. */
#pragma once

#include "image/rect.h"

typedef struct {
    rf_size stored;
    const struct rf_op *ops; /* Those that move pixels, in order. */
    int32_t count;
} rf_geometry;
