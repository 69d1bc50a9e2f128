/* JPEG. libjpeg-turbo reads every header, and our own decoder then takes the scans that it can.
 * Whenever ours gives up, libjpeg-turbo starts from the top, so it alone says what is an error. */
#include "image/codecs/jpeg/jpeg.h"

#include <math.h>
#include <stdlib.h>

#include "image/codecs/jpeg/baseline.h"
#include "image/codecs/jpeg/kernels.h"
#include "image/codecs/jpeg/libjpeg.h"
#include "image/codecs/jpeg/progressive/progressive.h"

enum { LEAST_BYTES_PER_SEEK_POINT = 512 /* A shorter row is too soon crossed to be worth 8. */ };

/* A reduced IDCT averages before levels are clamped. The worst case found is red text on white,
 * which at this much detail comes out a mean of one level off. */
enum { MOST_REDUCED_DETAIL = 3 };

typedef struct {
    rf_planes *own; /* NULL once it has given up. */
    rf_image rest;  /* libjpeg-turbo's ring, from then on. */
} handover;

static _Atomic rf_jpeg_choice chosen;

__attribute__((constructor)) static void read_environment(void) {
    const char *name = getenv("RECFEED_JPEG");
    if (name && strcmp(name, "libjpeg") == 0)
        chosen = RF_JPEG_LIBJPEG;
}

rf_jpeg_choice rf_jpeg_choose(rf_jpeg_choice choice) {
    return atomic_exchange(&chosen, choice);
}

static bool own_is_wanted(void) {
    return chosen == RF_JPEG_OWN ||
           (chosen == RF_JPEG_FASTEST && rf_best_jpeg_kernels() != &rf_jpeg_kernels_plain);
}

static rf_status open_jpeg(rf_image_source *source, rf_error *error) {
    RF_TRY(rf_libjpeg_open(source, error));
    size_t rows = rf_libjpeg_mcu_rows(source->libjpeg);
    if (own_is_wanted() && source->encoded.size >= rows * LEAST_BYTES_PER_SEEK_POINT)
        source->seek_point_count = rows;
    return RF_OK;
}

/* Detail is bits a pixel times the root of the mean quantizer, which hardly changes with quality.
 */
static double most_bits_a_pixel(const rf_jpeg_frame *frame) {
    double quantizers = 0;
    for (int32_t i = 0; i < RF_BLOCK_AREA; i++)
        quantizers += frame->components[0].quantizers[i];
    return MOST_REDUCED_DETAIL / sqrt(RF_MAX(quantizers / RF_BLOCK_AREA, 1));
}

/* A baseline decoder counts the rect's own bits as it goes. A progressive one does not, so there
 * all of the file's are taken to lie in the rect. */
static bool can_reduce(rf_image_source *source) {
    rf_jpeg_frame frame;
    if (chosen == RF_JPEG_LIBJPEG || source->size.width < RF_LEAST_REDUCED_WIDTH ||
        !rf_libjpeg_describe(source->libjpeg, &frame))
        return false;
    double most = most_bits_a_pixel(&frame);
    source->most_bits = (size_t)(most * (double)rf_area(rf_rect_size(source->rect)));
    size_t bits = 8 * frame.scan.size;
    return bits <=
           (frame.progressive ? source->most_bits : (size_t)(most * (double)rf_area(source->size)));
}

static rf_status start_libjpeg(rf_image_source *source, int32_t rows_at_once, rf_image *image,
                               rf_error *error) {
    if (source->halvings)
        return rf_fail(error, RF_BAD_IMAGE, "this JPEG must be decoded at its full size");
    if (chosen == RF_JPEG_OWN)
        return rf_fail(error, RF_BAD_IMAGE, "this JPEG needs libjpeg-turbo, which is switched off");
    return rf_libjpeg_start(source, rows_at_once, image, error);
}

/* `script` is needed only for a progressive frame. */
static rf_status start_own(rf_image_source *source, const rf_jpeg_frame *frame,
                           const rf_scan_script *script, int32_t rows_at_once, rf_image *image,
                           rf_error *error) {
    handover *state = source->state = rf_arena_alloc(source->scratch, sizeof *state);
    if (!state || !(state->own = frame->progressive ? rf_progressive_new(source, frame, script)
                                                    : rf_baseline_new(source, frame)))
        return rf_arena_failure(source->scratch, error);
    int32_t skipped = rf_planes_skipped_pixels(state->own);
    return rf_image_new_ring(image, source, rows_at_once, skipped + source->rect.x.length, skipped,
                             error);
}

static rf_status start_either(rf_image_source *source, int32_t rows_at_once, rf_image *image,
                              rf_error *error) {
    rf_jpeg_frame frame;
    rf_scan_script script;
    bool is_regular = rf_libjpeg_describe(source->libjpeg, &frame) &&
                      (!frame.progressive || rf_scan_script_read(&script, source, &frame));
    if (is_regular && frame.progressive)
        rf_libjpeg_defer_damage(source->libjpeg);
    if (is_regular && (own_is_wanted() || source->halvings) &&
        (frame.progressive || rf_baseline_prepare(source, &frame)))
        return start_own(source, &frame, &script, rows_at_once, image, error);
    return start_libjpeg(source, rows_at_once, image, error);
}

/* Decodes the last pixel, which takes a decoder through all the coded data, and opens the file
 * again. So a file that is cut short is found out whatever the rect. */
static rf_status look_for_every_block(rf_image_source *source, rf_error *error) {
    rf_image_source trial = *source;
    trial.rect = (rf_rect){{source->size.width - 1, 1}, {source->size.height - 1, 1}};
    trial.halvings = 0;
    trial.seek_points = NULL;
    rf_arena_mark mark = rf_arena_here(source->scratch);
    rf_image image;
    rf_status status;
    if ((status = rf_libjpeg_open(&trial, error)) == RF_OK &&
        (status = start_either(&trial, 1, &image, error)) == RF_OK)
        status = rf_image_await(&image, 1, error);
    if (status == RF_BAD_IMAGE && !source->lenient)
        return rf_fail_cut_short(source, "JPEG", error);
    RF_TRY(status);
    source->completed |= trial.completed;
    rf_arena_rewind(source->scratch, mark);
    return rf_libjpeg_open(source, error);
}

static rf_status start(rf_image_source *source, int32_t rows_at_once, rf_image *image,
                       rf_error *error) {
    if (rf_libjpeg_lacks_end_marker(source->libjpeg))
        RF_TRY(look_for_every_block(source, error));
    return start_either(source, rows_at_once, image, error);
}

static rf_status hand_over(rf_image_source *source, handover *state, rf_error *error) {
    state->own = NULL;
    return start_libjpeg(source, 1, &state->rest, error);
}

static rf_status catch_up(rf_image_source *source, rf_image *ring, int32_t rows, rf_error *error) {
    while (ring->rows_ready < rows) {
        rf_span next = {ring->rows_ready, RF_MIN(RF_BAND_ROWS, rows - ring->rows_ready)};
        RF_TRY(rf_libjpeg_read_band(source, ring, next, error));
        ring->rows_ready += next.length;
    }
    return RF_OK;
}

/* libjpeg-turbo's rows start and end elsewhere than ours, so they are copied. */
static rf_status copy_band(rf_image_source *source, rf_image *from, const rf_image *image,
                           rf_span band, rf_error *error) {
    RF_TRY(catch_up(source, from, rf_span_end(band), error));
    for (int32_t y = band.start; y < rf_span_end(band); y++)
        memcpy(rf_image_row(image, y), rf_image_row(from, y),
               (size_t)image->size.width * RF_PIXEL_BYTES);
    return RF_OK;
}

static rf_status read_band(rf_image_source *source, const rf_image *image, rf_span band,
                           rf_error *error) {
    handover *state = source->state;
    if (!state)
        return rf_libjpeg_read_band(source, image, band, error);
    if (state->own) {
        if (rf_planes_read_band(state->own, image, band))
            return RF_OK;
        RF_TRY(hand_over(source, state, error));
    }
    return copy_band(source, &state->rest, image, band, error);
}

static rf_status read_trailer(rf_image_source *source, rf_error *error) {
    if (rf_libjpeg_lacks_end_marker(source->libjpeg)) {
        source->suspicion = "the JPEG decodes, but its end marker is missing";
        return RF_OK;
    }
    handover *state = source->state;
    if (state && state->own) {
        if (state->own->is_at_end(state->own))
            return RF_OK;
        RF_TRY(hand_over(source, state, error));
        RF_TRY(catch_up(source, &state->rest, source->size.height, error));
    }
    rf_libjpeg_read_trailer(source);
    return RF_OK;
}

const rf_codec rf_jpeg_codec = {open_jpeg, start, read_band, read_trailer, can_reduce};
