/* Our decoder reads a PNG for as long as all is regular. If it gives up, libpng reads the file from
 * the start, and carries on at the same band or says what is wrong. */
#include "image/codecs/png/png.h"

#include <stdlib.h>

#include "image/codecs/png/decoder.h"
#include "image/codecs/png/libpng.h"
#include "image/kernels/color.h"

typedef struct {
    rf_png_layout layout;
    rf_png_decoder *own;
    rf_libpng *libpng; /* NULL until it takes over. */
} png_state;

static _Atomic rf_png_choice chosen;

__attribute__((constructor)) static void read_environment(void) {
    const char *name = getenv("RECFEED_PNG");
    if (name && strcmp(name, "libpng") == 0)
        chosen = RF_PNG_LIBPNG;
}

void rf_png_choose(rf_png_choice choice) {
    chosen = choice;
}

static rf_status hand_to_libpng(rf_image_source *source, rf_error *error) {
    if (chosen == RF_PNG_OWN)
        return rf_fail(error, RF_BAD_IMAGE, "recfeed's own decoder does not take this PNG");
    return rf_libpng_open(&((png_state *)source->state)->libpng, source, error);
}

static rf_status open_png(rf_image_source *source, rf_error *error) {
    RF_TRY(rf_png_survey(source, error));
    png_state *state = source->state = rf_arena_alloc(source->scratch, sizeof *state);
    if (!state)
        return rf_arena_failure(source->scratch, error);
    *state = (png_state){0};
    const rf_png_layout *layout = &state->layout;
    if (chosen == RF_PNG_LIBPNG || !rf_png_read_layout(source->encoded, &state->layout))
        return hand_to_libpng(source, error);
    bool transparent = layout->colour_type & RF_PNG_HAS_ALPHA || layout->palette_alpha.size;
    source->channels = transparent ? 4 : layout->colour_type & RF_PNG_HAS_COLOUR ? 3 : 1;
    source->stored_channels = layout->channels;
    source->sixteen_bits = layout->depth == 16;
    source->size = layout->size;
    return RF_OK;
}

static rf_status read_png_band(rf_image_source *source, const rf_image *image, rf_span band,
                               rf_error *error) {
    png_state *state = source->state;
    if (!state->libpng && !rf_png_decoder_read_band(state->own, image, band))
        RF_TRY(hand_to_libpng(source, error));
    if (state->libpng)
        RF_TRY(rf_libpng_read_band(state->libpng, image, band, error));
    if (source->gray && !source->stored)
        for (int32_t y = band.start; y < rf_span_end(band); y++)
            rf_make_gray(rf_image_row(image, y), source->rect.x.length);
    return RF_OK;
}

static rf_status new_rows(rf_image *image, rf_image_source *source, int32_t rows, rf_error *error) {
    return rf_image_new_ring(image, source, rows, source->size.width, source->rect.x.start, error);
}

static rf_status start_png(rf_image_source *source, int32_t rows_at_once, rf_image *image,
                           rf_error *error) {
    png_state *state = source->state;
    if (!state->libpng && !(state->own = rf_png_decoder_new(&state->layout, source)))
        return rf_arena_failure(source->scratch, error);
    int32_t height = source->rect.y.length;
    bool has_low_bytes = source->stored && source->sixteen_bits;
    /* No row of an interlaced image is complete before the last pass. */
    bool one_band = has_low_bytes || (state->libpng && rf_libpng_is_interlaced(state->libpng));
    RF_TRY(new_rows(image, source, one_band ? height : rows_at_once, error));
    if (has_low_bytes) {
        RF_TRY(new_rows(&source->low_bytes, source, height, error));
        source->low_bytes.rows_ready = height;
    }
    if (!one_band)
        return RF_OK;
    image->rows_ready = height;
    return read_png_band(source, image, (rf_span){0, height}, error);
}

const rf_codec rf_png_codec = {.open = open_png, .start = start_png, .read_band = read_png_band};
