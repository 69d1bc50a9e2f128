/* The scans of a progressive JPEG, as its markers describe them. */
#pragma once

#include "image/codecs/jpeg/frame.h"
#include "image/codecs/source.h"

enum { RF_MOST_SCANS = 64 /* Encoders write about 10. Each costs our decoder a few KiB. */ };

typedef struct {
    int32_t component_count; /* 1 in an AC scan. */
    int32_t components[RF_JPEG_COMPONENTS];
    /* By place in the scan: the counts and then the symbols of a valid Huffman code, within the
     * file. A DC refinement has none. */
    const uint8_t *codes[RF_JPEG_COMPONENTS];
    int32_t first, last; /* The band, in zigzag order: 0 to 0, or within 1 to 63. */
    int32_t shift;       /* The low bits that are left to later scans. At most 13. */
    bool refines;        /* Adds one bit to coefficients that an earlier scan began. */
    int32_t restart_interval;
    rf_bytes coded; /* Up to the first marker that is not a restart. */
} rf_scan_header;

typedef struct {
    rf_scan_header scans[RF_MOST_SCANS];
    int32_t count;
} rf_scan_script;

/* False unless the scans give every bit of every coefficient once and in order, and libjpeg-turbo
 * would have no remark on what lies between them. So it would not smooth the picture either. */
bool rf_scan_script_read(rf_scan_script *script, const rf_image_source *source,
                         const rf_jpeg_frame *frame);
