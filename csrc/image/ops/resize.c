/* Resizes down the columns first, then along the rows: the reverse of Pillow's order. The first
 * pass vectorises perfectly, so it is the one to meet the larger image; it takes rows while the
 * decoder still has them in cache; and all that lies between the passes is one band. */
#include "image/ops/op.h"

enum { MOST_BAND_WIDTH = 1024 }; /* A wider band would leave the cache, so two rows stand in. */

static rf_resampling across(const rf_op *op) {
    return (rf_resampling){op->resize.filter, op->input_size.width, op->output_size.width,
                           op->resize.across};
}

static rf_resampling down(const rf_op *op) {
    return (rf_resampling){op->resize.filter, op->input_size.height, op->output_size.height,
                           op->resize.down};
}

static rf_rect trace(const rf_op *op) {
    return (rf_rect){rf_resampling_inputs(across(op), op->output_rect.x),
                     rf_resampling_inputs(down(op), op->output_rect.y)};
}

static int32_t rows_at_once(const rf_op *op) {
    bool same_size = op->input_size.width == op->output_size.width &&
                     op->input_size.height == op->output_size.height;
    return same_size ? 0 : rf_resampling_reach(down(op));
}

typedef struct {
    rf_image input, between;
    rf_taps x_taps, y_taps;
    const uint8_t *rows[]; /* Room for y_taps.width. */
} resizer;

/* Makes row `y` of the first pass. */
static rf_status blend_down(resizer *state, const rf_kernels *kernels, int32_t y, uint8_t *out,
                            rf_error *error) {
    const rf_taps *taps = &state->y_taps;
    rf_span inputs = taps->inputs[y];
    if (state->input.rows_ready < rf_span_end(inputs))
        RF_TRY(rf_image_await(&state->input, rf_span_end(inputs), error));
    int32_t count = (int32_t)rf_round_up(inputs.length, 2);
    for (int32_t i = 0; i < count; i++)
        state->rows[i] = rf_image_row(&state->input, inputs.start + RF_MIN(i, inputs.length - 1));
    kernels->blend_rows(state->rows, taps->weights + (size_t)y * taps->width, count,
                        state->input.size.width, out);
    return RF_OK;
}

static rf_status make_band(void *opaque, const rf_image *resized, rf_span band, rf_error *error) {
    resizer *state = opaque;
    const rf_kernels *kernels = rf_best_kernels();
    for (int32_t y = band.start; y < rf_span_end(band); y += state->between.size.height) {
        int32_t count = RF_MIN(state->between.size.height, rf_span_end(band) - y);
        for (int32_t i = 0; i < count; i++)
            RF_TRY(blend_down(state, kernels, y + i, rf_image_row(&state->between, i), error));
        kernels->blend_columns(rf_rows_of(&state->between, (rf_span){0, count}), &state->x_taps,
                               rf_rows_of(resized, (rf_span){y, count}));
    }
    return RF_OK;
}

static rf_status run(const rf_op *op, rf_image *image, rf_arena *scratch, rf_error *error) {
    rf_taps x_taps, y_taps;
    RF_TRY(rf_taps_new(&x_taps, across(op), op->output_rect.x, scratch, error));
    RF_TRY(rf_taps_new(&y_taps, down(op), op->output_rect.y, scratch, error));
    resizer *state = rf_arena_alloc(scratch, sizeof *state + y_taps.width * sizeof *state->rows);
    if (!state)
        return rf_arena_failure(scratch, error);
    *state = (resizer){.input = *image, .x_taps = x_taps, .y_taps = y_taps};

    rf_size size = rf_rect_size(op->output_rect);
    int32_t band_rows = RF_MIN(RF_BAND_ROWS, size.height);
    rf_size between = {image->size.width + x_taps.width + RF_TAPS_BATCH,
                       image->size.width > MOST_BAND_WIDTH ? 2 : band_rows};
    RF_TRY(rf_image_new(&state->between, between, scratch, error));
    RF_TRY(rf_image_new(image, (rf_size){size.width, op->feeds_store ? band_rows : size.height},
                        scratch, error));
    image->size = size;
    image->rows_ready = 0;
    image->producer = (rf_producer){make_band, state};
    if (!op->feeds_store)
        return rf_image_await(image, size.height, error);
    image->row_mask = RF_BAND_ROWS - 1;
    return RF_OK;
}

static rf_point move(const rf_op *op, rf_point point) {
    return (rf_point){point.x * op->output_size.width / op->input_size.width,
                      point.y * op->output_size.height / op->input_size.height};
}

const rf_op_kind rf_resize_op = {
    .trace = trace, .rows_at_once = rows_at_once, .run = run, .move = move, .keeps_input = true};
