/* Our own decoder's half for baseline JPEG. See planes.h. */
#pragma once

#include "image/codecs/jpeg/planes.h"

/* A decoder of the source's rect, in its scratch memory. NULL when there is no room.
 * rf_huffman_prepare must have accepted `frame`. */
rf_planes *rf_baseline_new(const rf_image_source *source, const rf_jpeg_frame *frame);
