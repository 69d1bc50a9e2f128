#include "image/codecs/jpeg_markers.h"

#include "image/exif.h"

enum {
    TEM = 0x01,
    SOF0 = 0xC0,
    DHT = 0xC4,
    JPG = 0xC8,
    DAC = 0xCC,
    SOF15 = 0xCF,
    RST0 = 0xD0,
    EOI = 0xD9,
    SOS = 0xDA,
    APP1 = 0xE1,
};

/* Moves `at` past the next marker that has a segment, and past that segment. Stray bytes are
 * passed over, as libjpeg does. False when the data ends first. */
static bool next_segment(rf_bytes file, size_t *at, int *marker, rf_bytes *segment) {
    for (size_t i = *at; i + 4 <= file.size; i++) {
        int code = file.data[i + 1];
        bool stands_alone = code == TEM || (code >= RST0 && code <= EOI);
        if (file.data[i] != 0xFF || code == 0 || code == 0xFF || stands_alone)
            continue;
        size_t length = RF_MAX(file.data[i + 2] << 8 | file.data[i + 3], 2);
        *marker = code;
        *segment = (rf_bytes){file.data + i + 4, length - 2};
        *at = i + 2 + length;
        return *at <= file.size;
    }
    return false;
}

static bool starts_frame(int marker) {
    return marker >= SOF0 && marker <= SOF15 && marker != DHT && marker != JPG && marker != DAC;
}

static rf_status check_frame(int marker, rf_bytes frame, rf_error *error) {
    if ((marker & 3) == 3)
        return rf_fail(error, RF_BAD_IMAGE, "lossless JPEG is not supported; convert it to PNG");
    if (frame.size && frame.data[0] != 8)
        return rf_fail(error, RF_BAD_IMAGE, "%d-bit JPEG is not supported; convert it to 8 bits",
                       frame.data[0]);
    return RF_OK;
}

/* Coded data cannot contain an end marker, so any in `scans` shows that they are all there.
 * It is nearly always the last two bytes; otherwise something trails the image. */
static bool has_end_marker(rf_bytes scans) {
    static const uint8_t END[] = {0xFF, EOI};
    if (scans.size < sizeof END)
        return false;
    return memcmp(scans.data + scans.size - sizeof END, END, sizeof END) == 0 ||
           memmem(scans.data, scans.size, END, sizeof END);
}

rf_status rf_jpeg_survey(rf_image_source *source, rf_error *error) {
    rf_bytes file = source->encoded, segment;
    size_t at = 2;
    int marker;
    while (next_segment(file, &at, &marker, &segment)) {
        if (marker == SOS) {
            if (has_end_marker((rf_bytes){file.data + at, file.size - at}))
                return RF_OK;
            break;
        }
        if (starts_frame(marker))
            RF_TRY(check_frame(marker, segment, error));
        else if (marker == APP1 && !source->exif.size && rf_has_exif_prefix(segment))
            source->exif = segment;
    }
    return rf_fail_cut_short(source, "JPEG", error);
}
