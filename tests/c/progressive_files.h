/* Progressive JPEGs of every sampling that our decoder takes, with random scan scripts, restart
 * intervals and content. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include "core/random.h"
#include "image/codecs/jpeg/progressive/script.h"

enum { MOST_SIDE = 200, MOST_SHIFT = 3 };

static rf_random draws = {16};

static int below(int limit) {
    return (int)rf_random_below(&draws, (uint64_t)limit);
}

/* The DC scans of all components at once, or of some and then the rest. */
static int add_dc_scans(jpeg_scan_info *scans, int components, int high, int low) {
    int count = 0;
    for (int done = 0; done < components; count++) {
        scans[count] = (jpeg_scan_info){1 + below(components - done), .Ah = high, .Al = low};
        for (int i = 0; i < scans[count].comps_in_scan; i++)
            scans[count].component_index[i] = done++;
    }
    return count;
}

/* A band of coefficients that have the same bits to come, or -1 before their first scan. */
static bool add_ac_scan(jpeg_scan_info *scan, int component, int *to_come) {
    int first = 1;
    while (first < DCTSIZE2 && !to_come[first])
        first++;
    if (first == DCTSIZE2)
        return false;
    for (int i = first, from = below(DCTSIZE2); i <= from; i++)
        if (to_come[i] && to_come[i] != to_come[i - 1])
            first = i;
    int last = first, most = below(3) ? DCTSIZE2 - 1 : below(DCTSIZE2);
    while (last < most && to_come[last + 1] == to_come[first])
        last++;
    int high = RF_MAX(to_come[first], 0), low = high ? high - 1 : below(MOST_SHIFT + 1);
    *scan = (jpeg_scan_info){1, {component}, first, last, high, low};
    for (int i = first; i <= last; i++)
        to_come[i] = low;
    return true;
}

static int draw_script(jpeg_scan_info *scans, int components) {
    int to_come[RF_JPEG_COMPONENTS][DCTSIZE2], dc_to_come = below(MOST_SHIFT);
    memset(to_come, -1, sizeof to_come);
    int count = add_dc_scans(scans, components, 0, dc_to_come);
    for (int before = 0; before < count;) {
        before = count;
        for (int i = 0; i < components; i++)
            count += add_ac_scan(scans + count, i, to_come[i]);
        if (dc_to_come && (before == count || below(2))) {
            count += add_dc_scans(scans + count, components, dc_to_come, dc_to_come - 1);
            dc_to_come--;
        }
    }
    return count;
}

/* Flat stretches give runs of empty blocks, and noise gives long runs of correction bits. */
static void write_rows(struct jpeg_compress_struct *info) {
    JSAMPLE row[MOST_SIDE * RF_JPEG_COMPONENTS];
    int spread = 1, flat_from = 0;
    while (info->next_scanline < info->image_height) {
        if (info->next_scanline % 20 == 0)
            spread = 1 << below(9), flat_from = below(2 * (int)sizeof row);
        for (int i = 0; i < (int)sizeof row; i++)
            row[i] = (JSAMPLE)(i < flat_from ? i / 3 + below(spread) : 90);
        jpeg_write_scanlines(info, (JSAMPROW[]){row}, 1);
    }
}

/* Returns the file's size, or 0 if it is over `room`. Neither side may pass MOST_SIDE. */
static size_t write_progressive_file(rf_size size, uint8_t *out, size_t room) {
    static jpeg_scan_info scans[RF_JPEG_COMPONENTS * DCTSIZE2 * (MOST_SHIFT + 1)];
    static const int QUALITIES[] = {5, 50, 75, 90, 100, 100}, INTERVALS[] = {0, 0, 0, 1, 3, 50};
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&info);
    unsigned char *data = NULL;
    unsigned long bytes = 0;
    jpeg_mem_dest(&info, &data, &bytes);
    bool gray = !below(5);
    info.image_width = size.width, info.image_height = size.height;
    info.input_components = gray ? 1 : 3;
    info.in_color_space = gray ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, QUALITIES[below(6)], TRUE);
    info.comp_info[0].h_samp_factor = gray ? 1 : 1 + below(2);
    info.comp_info[0].v_samp_factor = gray ? 1 : 1 + below(2);
    info.restart_interval = INTERVALS[below(6)];
    info.restart_in_rows = !below(8); /* Gives scans different intervals. */
    info.scan_info = scans;
    do
        info.num_scans = draw_script(scans, info.num_components);
    while (info.num_scans > RF_MOST_SCANS);
    jpeg_start_compress(&info, TRUE);
    write_rows(&info);
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    bytes = bytes <= room ? bytes : 0;
    memcpy(out, data, bytes);
    free(data);
    return bytes;
}
