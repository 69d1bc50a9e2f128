/* Our own decoder's half for baseline JPEG. See planes.h. */
#pragma once

#include "image/codecs/jpeg/planes.h"

/* Builds the Huffman tables for the source's rect. False if one is not a valid code. */
bool rf_baseline_prepare(const rf_image_source *source, const rf_jpeg_frame *frame);

/* A decoder of the source's rect, in its scratch memory. NULL when there is no room.
 * rf_baseline_prepare must have accepted `frame`. */
rf_planes *rf_baseline_new(const rf_image_source *source, const rf_jpeg_frame *frame);
