/* What can be told about a PNG from its chunks, without libpng. */
#pragma once

#include "image/codecs/source.h"

/* Finds the EXIF data, which may follow the pixels, and checks that the last chunk is there. */
rf_status rf_png_survey(rf_image_source *source, rf_error *error);

/* Whether the chunk that starts at offset `at` holds pixel data. */
bool rf_png_has_pixels_at(rf_bytes file, size_t at);

/* Inflates all the pixel data, only to check its Adler-32 and the CRC of each of its chunks. */
rf_status rf_png_check_sums(const rf_image_source *source, rf_error *error);
