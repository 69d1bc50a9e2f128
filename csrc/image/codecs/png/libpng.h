/* PNG through libpng, which reads every kind of file and decides what is an error. */
#pragma once

#include "image/codecs/source.h"

typedef struct rf_libpng rf_libpng;

/* Reads the header into `source`. */
rf_status rf_libpng_open(rf_libpng **reader, rf_image_source *source, rf_error *error);

bool rf_libpng_is_interlaced(const rf_libpng *reader);

/* Bands come in order, but the first need not be the top one. An interlaced image is all one band.
 * The image's rows have room for the file's whole width. */
rf_status rf_libpng_read_band(rf_libpng *reader, const rf_image *image, rf_span band,
                              rf_error *error);
