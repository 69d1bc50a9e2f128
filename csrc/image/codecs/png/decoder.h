/* Our own PNG decoder, for files that are not interlaced and have no transparent key colour.
 * Gives up on anything irregular, having made no pixel that libpng would not. */
#pragma once

#include "image/codecs/png/chunks.h"

typedef struct rf_png_decoder rf_png_decoder;

/* NULL if the arena has no room. The source has its rect. */
rf_png_decoder *rf_png_decoder_new(const rf_png_layout *layout, const rf_image_source *source);

/* Bands come in order, from the top, and the last one checks the rest of the file. The image's rows
 * have room for the file's whole width. False on giving up. */
bool rf_png_decoder_read_band(rf_png_decoder *decoder, const rf_image *image, rf_span band);
