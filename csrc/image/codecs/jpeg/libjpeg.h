/* JPEG through libjpeg-turbo. Its state is kept from one image to the next, to spare it malloc. */
#pragma once

#include "image/codecs/jpeg/frame.h"
#include "image/codecs/source.h"

typedef struct rf_libjpeg rf_libjpeg;

/* NULL when out of memory. */
rf_libjpeg *rf_libjpeg_new(void);
void rf_libjpeg_free(rf_libjpeg *jpeg);

/* The calls of an rf_codec. */
rf_status rf_libjpeg_open(rf_image_source *source, rf_error *error);
rf_status rf_libjpeg_start(rf_image_source *source, int32_t rows_at_once, rf_image *image,
                           rf_error *error);
rf_status rf_libjpeg_read_band(rf_image_source *source, const rf_image *image, rf_span band,
                               rf_error *error);
void rf_libjpeg_read_trailer(rf_image_source *source);

/* Once open. Such a file may or may not have all its blocks: only decoding tells. */
bool rf_libjpeg_lacks_end_marker(const rf_libjpeg *jpeg);

/* Between opening and starting, for a progressive file. libjpeg-turbo reads every scan to its end
 * at the start. With this, damage to coded data counts only once a band needs the damaged row, as
 * it does in our decoder, which reads no further. */
void rf_libjpeg_defer_damage(rf_libjpeg *jpeg);

/* Once open: the rows of MCUs, or 0 for a progressive file. */
size_t rf_libjpeg_mcu_rows(const rf_libjpeg *jpeg);

/* Between opening and starting. False unless the file is of the kind that `frame` can describe. */
bool rf_libjpeg_describe(const rf_libjpeg *jpeg, rf_jpeg_frame *frame);
