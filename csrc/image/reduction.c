#include "image/reduction.h"

enum { LEAST_PIXELS = 1 << 20 }; /* Smaller pictures would gain too little to give up exactness. */

/* What is left for the resize to shrink by. With less, fine detail is over a level off. */
static const double LEAST_SHRINKING = 2;

static bool only_moves_pixels(const rf_op *op) {
    return op->kind == &rf_flip_x_op || op->kind == &rf_flip_y_op || op->kind == &rf_transpose_op ||
           (op->kind == &rf_crop_op && op->crop.left >= 0 && op->crop.top >= 0 &&
            op->crop.left + op->output_size.width <= op->input_size.width &&
            op->crop.top + op->output_size.height <= op->input_size.height);
}

int32_t rf_choose_halvings(const rf_op_list *list) {
    const rf_op *op = list->ops, *end = op + list->count;
    if (op == end || rf_area(op->input_size) < LEAST_PIXELS)
        return 0;
    while (op < end && only_moves_pixels(op))
        op++;
    if (op == end || op->kind != &rf_resize_op || !rf_filter_antialiases(op->resize.filter))
        return 0;
    double shrinking = RF_MIN((double)op->input_size.width / op->output_size.width,
                              (double)op->input_size.height / op->output_size.height);
    int32_t halvings = 0;
    while (halvings < RF_MOST_HALVINGS && shrinking >= LEAST_SHRINKING * (2 << halvings))
        halvings++;
    return halvings;
}

/* Spans here are in full pixels, and start within the first reduced pixel. */
static int32_t reduced_length(rf_span span, int32_t halvings) {
    return rf_reduced(rf_span_end(span), halvings);
}

static rf_size reduced_size(rf_rect rect, int32_t halvings) {
    return (rf_size){reduced_length(rect.x, halvings), reduced_length(rect.y, halvings)};
}

static rf_span crop_span(rf_span span, int32_t *start, int32_t length, int32_t halvings) {
    int32_t first = span.start + *start;
    *start = first >> halvings;
    return (rf_span){first - (*start << halvings), length};
}

static rf_span mirror_span(rf_span span, int32_t halvings) {
    return (rf_span){(reduced_length(span, halvings) << halvings) - rf_span_end(span), span.length};
}

static rf_extent extent_of(rf_span span, int32_t halvings) {
    return (rf_extent){ldexp(span.start, -halvings), ldexp(span.length, -halvings)};
}

void rf_reduce_ops(rf_op_list *list, int32_t halvings) {
    rf_op *op = list->ops;
    rf_rect picture = rf_whole_rect(op->input_size); /* Where it lies within the reduced pixels. */
    for (; op->kind != &rf_resize_op; op++) {
        op->input_size = reduced_size(picture, halvings);
        if (op->kind == &rf_crop_op)
            picture =
                (rf_rect){crop_span(picture.x, &op->crop.left, op->output_size.width, halvings),
                          crop_span(picture.y, &op->crop.top, op->output_size.height, halvings)};
        else if (op->kind == &rf_flip_x_op)
            picture.x = mirror_span(picture.x, halvings);
        else if (op->kind == &rf_flip_y_op)
            picture.y = mirror_span(picture.y, halvings);
        else
            picture = (rf_rect){picture.y, picture.x};
        op->output_size = reduced_size(picture, halvings);
    }
    op->input_size = reduced_size(picture, halvings);
    op->resize.across = extent_of(picture.x, halvings);
    op->resize.down = extent_of(picture.y, halvings);
}
