/* Our own decoder's half for progressive JPEG. See planes.h. */
#pragma once

#include "image/codecs/jpeg/planes.h"
#include "image/codecs/jpeg/progressive/script.h"

/* A decoder of the source's rect, in its scratch memory. NULL when there is no room. */
rf_planes *rf_progressive_new(const rf_image_source *source, const rf_jpeg_frame *frame,
                              const rf_scan_script *script);
