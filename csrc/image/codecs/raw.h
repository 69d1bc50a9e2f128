/* Raw pixels: rows of interleaved uint8 channels, with no header. */
#pragma once

#include "image/codecs/source.h"

/* What a record or the user says of an image, in case it is raw pixels. Nothing here is checked. */
typedef struct rf_raw_shape {
    int64_t height, width; /* 0 if not stated. */
    int64_t channels;      /* If 0, the length says whether there are 1 or 3. */
} rf_raw_shape;

/* Takes `encoded` for raw pixels, whatever it holds. */
rf_status rf_image_source_open_raw(rf_image_source *source, rf_raw_shape shape, rf_error *error);

/* Takes `encoded` for raw pixels if its length fits and it has no image's header. Otherwise this is
 * rf_image_source_open. */
rf_status rf_image_source_open_either(rf_image_source *source, rf_raw_shape shape, rf_error *error);
