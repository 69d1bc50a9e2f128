/* What can be told about a JPEG from its markers, whichever decoder then takes it. */
#pragma once

#include "image/codecs/source.h"

enum {
    RF_TEM = 0x01,
    RF_SOF0 = 0xC0,
    RF_DHT = 0xC4,
    RF_JPG = 0xC8,
    RF_DAC = 0xCC,
    RF_SOF15 = 0xCF,
    RF_RST0 = 0xD0,
    RF_RST7 = 0xD7,
    RF_SOI = 0xD8,
    RF_EOI = 0xD9,
    RF_SOS = 0xDA,
    RF_DRI = 0xDD,
    RF_APP0 = 0xE0,
    RF_APP1 = 0xE1,
    RF_APP15 = 0xEF,
    RF_COM = 0xFE,
};

/* The part of a file that decoders may read. */
typedef struct {
    size_t size;
    bool lacks_end_marker; /* The part then ends where the last scan's coded data does. */
} rf_jpeg_extent;

/* Finds the EXIF data and the extent. Refuses files that are cut short in the header, and kinds
 * that no decoder here reads: by name, and alike under every version of libjpeg-turbo. */
rf_status rf_jpeg_survey(rf_image_source *source, rf_jpeg_extent *extent, rf_error *error);

/* Moves `at` past the next marker that has a segment, and past that segment, or else past an end
 * marker. Stray bytes are passed over, as libjpeg does. False when the data ends first. */
bool rf_jpeg_next_segment(rf_bytes file, size_t *at, int *marker, rf_bytes *segment);

/* What `rest` has before its first marker that is not a restart. */
rf_bytes rf_jpeg_coded_data(rf_bytes rest);

rf_status rf_jpeg_fail_scans(const rf_image_source *source, rf_error *error);
