/* Where an image's pixels went, for other images to follow. */
#pragma once

#include "image/rect.h"

typedef struct {
    rf_size stored;
    const struct rf_op *ops; /* Those that move pixels, in order. */
    int32_t count;
} rf_geometry;

/* Whether an image of one size can follow an image of the other. Either must be the other scaled,
 * give or take a pixel on each side of the smaller, and not just turned on its side. */
bool rf_can_follow(rf_size a, rf_size b);
