#include "image/codecs/pillow.h"

#include "image/kernels/color.h"

/* EXIF data with one entry, the orientation. Pillow reads that from BigTIFF too, as exif.c cannot.
 */
static const char EXIF[] = "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0?\0\0";
enum { ORIENTATION_AT = 18 };

/* Pillow is given a copy of the file, and copies parts of that in turn. */
enum { FILE_COPIES = 2 };

typedef struct {
    rf_pillow_header header;
    uint8_t exif[sizeof EXIF];
} pillow_state;

static rf_pillow_reader *reader;
static _Thread_local rf_pillow_relay *relay;
static _Thread_local void *relay_context;

void rf_pillow_set_reader(rf_pillow_reader *new_reader) {
    reader = new_reader;
}

void rf_pillow_relay_this_thread(rf_pillow_relay *new_relay, void *context) {
    relay = new_relay;
    relay_context = context;
}

size_t rf_pillow_request_bytes(const rf_pillow_request *request) {
    size_t for_pixels = request->rect.y.length ? request->header.working_bytes : 0;
    return FILE_COPIES * request->encoded.size + for_pixels;
}

static rf_status ask(const rf_image_source *source, rf_pillow_request *request, rf_error *error) {
    request->encoded = source->encoded;
    if (!rf_arena_charge(source->scratch, rf_pillow_request_bytes(request)))
        return rf_arena_failure(source->scratch, error);
    request->format = source->format;
    request->stored = source->stored;
    return relay ? relay(relay_context, request, error) : reader(request, error);
}

static rf_status open_pillow(rf_image_source *source, rf_error *error) {
    if (!reader)
        return rf_fail(error, RF_BAD_IMAGE, "%s images need Pillow", source->format);
    pillow_state *state = rf_arena_alloc(source->scratch, sizeof *state);
    if (!state)
        return rf_arena_failure(source->scratch, error);
    rf_pillow_request request = {0};
    RF_TRY(ask(source, &request, error));

    const rf_pillow_header *header = &request.header;
    state->header = *header;
    memcpy(state->exif, EXIF, sizeof EXIF);
    state->exif[ORIENTATION_AT] = (uint8_t)header->orientation;
    source->state = state;
    source->exif = (rf_bytes){state->exif, sizeof EXIF};
    source->size = header->size;
    source->channels = header->channels;
    source->stored_channels = header->stored_channels;
    source->sixteen_bits = header->sixteen_bits;
    if (header->several_frames)
        source->suspicion = "the image has several frames or pages, and only the first is read";
    return RF_OK;
}

static rf_status start_pillow(rf_image_source *source, int32_t rows_at_once, rf_image *image,
                              rf_error *error) {
    (void)rows_at_once;
    const pillow_state *state = source->state;
    rf_pillow_request request = {.rect = source->rect, .header = state->header};
    rf_size size = rf_rect_size(source->rect);
    RF_TRY(rf_image_new(&request.image, size, source->scratch, error));
    if (source->stored && source->sixteen_bits)
        RF_TRY(rf_image_new(&request.low_bytes, size, source->scratch, error));
    if (rf_area(size))
        RF_TRY(ask(source, &request, error));

    *image = request.image;
    source->low_bytes = request.low_bytes;
    if (source->gray)
        for (int32_t y = 0; y < size.height; y++)
            rf_make_gray(rf_image_row(image, y), size.width);
    return RF_OK;
}

const rf_codec rf_pillow_codec = {.open = open_pillow, .start = start_pillow};
