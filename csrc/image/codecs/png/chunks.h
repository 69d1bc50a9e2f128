/* What can be told about a PNG from its chunks, without libpng. */
#pragma once

#include "image/codecs/source.h"

/* Finds the EXIF data, which may follow the pixels, and checks that the last chunk is there. */
rf_status rf_png_survey(rf_image_source *source, rf_error *error);

enum { RF_PNG_HAS_PALETTE = 1, RF_PNG_HAS_COLOUR = 2, RF_PNG_HAS_ALPHA = 4 };

/* What our decoder needs of a file. */
typedef struct {
    rf_size size;
    int32_t depth;       /* The bits in a sample. */
    int32_t colour_type; /* The flags above. */
    int32_t channels;
    rf_bytes palette, palette_alpha;
    rf_bytes pixel_chunks; /* All the IDAT chunks, with their frames. */
} rf_png_layout;

/* False unless the file is one of the kind that our decoder takes, and libpng would find nothing
 * wrong with it before the pixel data. */
bool rf_png_read_layout(rf_bytes file, rf_png_layout *layout);

/* Whether each of `chunks`, which lie end to end, has the right CRC. */
bool rf_png_has_right_crcs(rf_bytes chunks);

/* The bytes of a filtered row, with the one that names the filter. */
static inline size_t rf_png_row_bytes(const rf_png_layout *layout) {
    return 1 + ((size_t)layout->size.width * layout->channels * layout->depth + 7) / 8;
}

/* Whether the chunk that starts at offset `at` holds pixel data. */
bool rf_png_has_pixels_at(rf_bytes file, size_t at);

/* Inflates all the pixel data, only to check its Adler-32 and the CRC of each of its chunks. */
rf_status rf_png_check_sums(const rf_image_source *source, rf_error *error);
