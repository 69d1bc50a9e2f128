#include "image/codecs/jpeg/markers.h"

#include "image/codecs/exif.h"

static const uint8_t END_MARKER[] = {0xFF, RF_EOI};

rf_bytes rf_jpeg_coded_data(rf_bytes rest) {
    for (size_t i = 0; i + 2 <= rest.size; i++) {
        const uint8_t *next = memchr(rest.data + i, 0xFF, rest.size - 1 - i);
        if (!next)
            break;
        i = next - rest.data;
        int code = next[1];
        if (code && code != 0xFF && (code < RF_RST0 || code > RF_RST7))
            return (rf_bytes){rest.data, i};
    }
    return rest;
}

bool rf_jpeg_next_segment(rf_bytes file, size_t *at, int *marker, rf_bytes *segment) {
    size_t i = *at;
    do {
        i += rf_jpeg_coded_data((rf_bytes){file.data + i, file.size - i}).size + 2;
        if (i > file.size)
            return false;
        *marker = file.data[i - 1];
    } while (*marker == RF_TEM || *marker == RF_SOI);

    *segment = (rf_bytes){0};
    if (*marker != RF_EOI) {
        if (i + 2 > file.size)
            return false;
        size_t length = RF_MAX(file.data[i] << 8 | file.data[i + 1], 2);
        if (i + length > file.size)
            return false;
        *segment = (rf_bytes){file.data + i + 2, length - 2};
        i += length;
    }
    *at = i;
    return true;
}

static bool starts_frame(int marker) {
    return marker >= RF_SOF0 && marker <= RF_SOF15 && marker != RF_DHT && marker != RF_JPG &&
           marker != RF_DAC;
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
 * The end marker is nearly always the last two bytes; otherwise something trails the image. */
static bool has_end_marker(rf_bytes scans) {
    if (scans.size < sizeof END_MARKER)
        return false;
    return memcmp(scans.data + scans.size - sizeof END_MARKER, END_MARKER, sizeof END_MARKER) ==
               0 ||
           memmem(scans.data, scans.size, END_MARKER, sizeof END_MARKER);
}

rf_status rf_jpeg_fail_scans(const rf_image_source *source, rf_error *error) {
    return rf_fail(error, RF_OVER_CAP,
                   "the JPEG has more than max_scans=%d scans; raise max_scans if you trust it",
                   source->max_scans);
}

/* Goes from where the first scan's coded data starts to where the last one's does. Refuses before
 * any scan is decoded, since even the allowed number can take seconds. libjpeg counts too, in case
 * it finds other scans in a damaged file. */
static rf_status find_last_scan(const rf_image_source *source, rf_bytes file, size_t *start,
                                rf_error *error) {
    rf_bytes segment;
    size_t at = *start;
    for (int marker, scans = 1;
         rf_jpeg_next_segment(file, &at, &marker, &segment) && marker != RF_EOI;) {
        if (marker != RF_SOS)
            continue;
        if (scans++ == source->max_scans)
            return rf_jpeg_fail_scans(source, error);
        *start = at;
    }
    return RF_OK;
}

/* An interrupted write often leaves zeros, and zeros are valid codes, so a trailing run of them is
 * not coded data. The first is kept, as it may be the last byte or the stuffing of an 0xFF. */
static size_t size_without_filler(rf_bytes file, size_t least) {
    size_t size = file.size;
    while (size > least && file.data[size - 1] == 0xFF)
        size--;
    while (size > least + 1 && !file.data[size - 1] && !file.data[size - 2])
        size--;
    return size;
}

/* `at` is where the first scan's coded data starts. */
static rf_status survey_scans(const rf_image_source *source, size_t at, bool progressive,
                              rf_jpeg_extent *extent, rf_error *error) {
    rf_bytes file = source->encoded;
    *extent = (rf_jpeg_extent){file.size, false};
    if (has_end_marker((rf_bytes){file.data + at, file.size - at}))
        return progressive ? find_last_scan(source, file, &at, error) : RF_OK;

    file.size = size_without_filler(file, at);
    RF_TRY(find_last_scan(source, file, &at, error));
    file.size = at + rf_jpeg_coded_data((rf_bytes){file.data + at, file.size - at}).size;
    *extent = (rf_jpeg_extent){size_without_filler(file, at), true};
    return RF_OK;
}

rf_status rf_jpeg_survey(rf_image_source *source, rf_jpeg_extent *extent, rf_error *error) {
    rf_bytes segment;
    size_t at = 2;
    int marker;
    bool progressive = false;
    while (rf_jpeg_next_segment(source->encoded, &at, &marker, &segment)) {
        if (marker == RF_SOS)
            return survey_scans(source, at, progressive, extent, error);
        progressive |= starts_frame(marker) && (marker & 3) == 2;
        if (starts_frame(marker))
            RF_TRY(check_frame(marker, segment, error));
        else if (marker == RF_APP1 && !source->exif.size && rf_has_exif_prefix(segment))
            source->exif = segment;
    }
    return rf_fail_cut_short(source, "JPEG", error);
}
