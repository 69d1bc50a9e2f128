/* BMP, GIF, TIFF and PPM, which are too rare to earn a decoder here. The codec asks a callback for
 * the header, and then for the pixels. The extension answers with Pillow. */
#pragma once

#include "image/codecs/source.h"

typedef struct {
    rf_size size;
    int32_t channels, stored_channels;
    bool sixteen_bits;
    bool several_frames;
    int32_t orientation;  /* EXIF's number. */
    size_t working_bytes; /* What reading the pixels takes from malloc. */
} rf_pillow_header;

typedef struct {
    const char *format;
    rf_bytes encoded;
    bool stored;
    rf_rect rect;              /* Empty to ask for the header. */
    rf_image image, low_bytes; /* Room for the rect, the second only if it is wanted. */
    rf_pillow_header header;
} rf_pillow_request;

/* What answering takes from malloc. The codec has charged it to the budget. */
size_t rf_pillow_request_bytes(const rf_pillow_request *request);

typedef rf_status rf_pillow_reader(rf_pillow_request *request, rf_error *error);

/* Sets the callback for the whole process. Until then, these formats are refused. */
void rf_pillow_set_reader(rf_pillow_reader *reader);

/* For a thread that must not run the callback: its requests go to `relay` from now on. */
typedef rf_status rf_pillow_relay(void *context, rf_pillow_request *request, rf_error *error);
void rf_pillow_relay_this_thread(rf_pillow_relay *relay, void *context);

extern const rf_codec rf_pillow_codec;
