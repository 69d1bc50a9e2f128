#include "image/view.h"

#include <inttypes.h>

#include "image/codecs/source.h"
#include "image/reduction.h"

/* A low max_pixels is meant for files, and should not stop their being enlarged. */
enum { PIXELS_ALWAYS_ALLOWED = 1 << 26 };

static rf_status fail_too_large(const rf_plan *plan, const char *subject, rf_size size,
                                rf_error *error) {
    return rf_fail(error, RF_OVER_CAP,
                   "%s %d x %d pixels, more than max_pixels=%" PRId64
                   "; raise max_pixels if that is intended",
                   subject, size.width, size.height, plan->max_pixels);
}

static int32_t rows_at_once(const rf_op *op) {
    return op->kind->rows_at_once ? op->kind->rows_at_once(op) : op->input_rect.y.length;
}

/* Works back from the output to the rect that must be decoded. */
static rf_status trace_rects(rf_view *view, rf_error *error) {
    rf_op_list *list = &view->drawn;
    rf_rect rect = rf_whole_rect(list->size);
    int32_t count = rf_count_level_ops(list);
    view->run_ops = count - (count && list->ops[count - 1].kind == &rf_flip_x_op);
    bool feeds_store = true;
    for (int32_t i = count - 1; i >= 0; i--) {
        rf_size size = rf_rect_size(rect);
        if (rf_area(size) > RF_MAX(view->plan->max_pixels, PIXELS_ALWAYS_ALLOWED))
            return fail_too_large(view->plan, "the transform would make this image", size, error);
        rf_op *op = &list->ops[i];
        op->output_rect = rect;
        op->input_rect = rect = op->kind->trace(op);
        op->feeds_store = feeds_store;
        feeds_store = feeds_store && (i == view->run_ops || !rows_at_once(op));
    }
    view->input = rect;
    return RF_OK;
}

rf_status rf_view_draw(rf_view *view, const rf_plan *plan, rf_size stored,
                       rf_orientation orientation, rf_companions companions, uint64_t key,
                       rf_arena *scratch, rf_error *error) {
    if (rf_area(stored) > plan->max_pixels)
        return fail_too_large(plan, "the image is", stored, error);
    view->plan = plan;
    RF_TRY(rf_draw_ops(&view->drawn, plan, stored, orientation, companions, key, scratch, error));
    return trace_rects(view, error);
}

/* The decoder feeds the first op that does anything, or else the store. */
int32_t rf_view_rows_at_once(const rf_view *view) {
    for (int32_t i = 0; i < view->run_ops; i++) {
        int32_t rows = rows_at_once(&view->drawn.ops[i]);
        if (rows)
            return rows;
    }
    return 1;
}

static rf_status make_private(rf_image *image, rf_arena *scratch, rf_error *error) {
    rf_image shared = *image;
    RF_TRY(rf_image_new(image, shared.size, scratch, error));
    for (int32_t y = 0; y < shared.size.height; y++)
        memcpy(rf_image_row(image, y), rf_image_row(&shared, y),
               (size_t)shared.size.width * RF_PIXEL_BYTES);
    return RF_OK;
}

static bool ends_in_flip(const rf_view *view) {
    return view->run_ops < rf_count_level_ops(&view->drawn);
}

static rf_status run_on_levels(const rf_view *view, rf_image *image, bool shared, rf_error *error) {
    const rf_op_list *list = &view->drawn;
    for (const rf_op *op = list->ops; op < list->ops + view->run_ops; op++) {
        if (!op->kind->rows_at_once)
            RF_TRY(rf_image_await(image, image->size.height, error));
        if (!rows_at_once(op))
            continue;
        if (shared && !op->kind->keeps_input)
            RF_TRY(make_private(image, list->scratch, error));
        shared = false; /* An op that keeps its input gives a new image. */
        RF_TRY(op->kind->run(op, image, list->scratch, error));
    }
    return shared && ends_in_flip(view) ? make_private(image, list->scratch, error) : RF_OK;
}

static void run_on_floats(const rf_op_list *list, const rf_format *format, float *values) {
    rf_floats image = {values, list->size, list->channels, 1, list->channels};
    if (format->planar) {
        image.channel_stride = (size_t)rf_area(list->size);
        image.pixel_stride = 1;
    }
    for (int32_t i = rf_count_level_ops(list); i < list->count; i++)
        list->ops[i].kind->run_on_floats(&list->ops[i], image);
}

rf_status rf_view_run(const rf_view *view, rf_image *image, bool shared, void *output,
                      rf_error *error) {
    const rf_op_list *list = &view->drawn;
    const rf_format *format = &view->plan->format;
    RF_TRY(run_on_levels(view, image, shared, error));

    bool narrows = format->floats && format->float_type != RF_FLOAT32;
    size_t count = (size_t)rf_area(list->size) * list->channels;
    void *stored = narrows ? rf_arena_alloc(list->scratch, count * sizeof(float)) : output;
    if (!stored)
        return rf_arena_failure(list->scratch, error);
    RF_TRY(rf_store(image, ends_in_flip(view), format, stored, list->scratch, error));
    run_on_floats(list, format, stored);
    if (narrows)
        rf_best_float_kernels(format->float_type)->narrow(stored, count, output);
    return RF_OK;
}

static rf_status decode_and_run(const rf_view *view, rf_image_source *source, int32_t halvings,
                                void *output, rf_error *error) {
    source->halvings = halvings;
    source->rect = view->input;
    rf_image image;
    RF_TRY(source->codec->start(source, rf_view_rows_at_once(view), &image, error));
    return rf_view_run(view, &image, false, output, error);
}

/* Works on a copy of the ops, since boxes and a second try need the view's own. */
static rf_status decode_reduced(rf_view view, rf_image_source *source, int32_t halvings,
                                void *output, rf_error *error) {
    size_t bytes = view.drawn.count * sizeof(rf_op);
    rf_op *ops = rf_arena_alloc(source->scratch, bytes);
    if (!ops)
        return rf_arena_failure(source->scratch, error);
    view.drawn.ops = memcpy(ops, view.drawn.ops, bytes);
    rf_reduce_ops(&view.drawn, halvings);
    RF_TRY(trace_rects(&view, error));
    return decode_and_run(&view, source, halvings, output, error);
}

rf_status rf_view_decode(const rf_view *view, rf_image_source *source, void *output,
                         rf_error *error) {
    int32_t halvings = source->codec->can_reduce ? rf_choose_halvings(&view->drawn) : 0;
    if (halvings && source->codec->can_reduce(source)) {
        rf_status status = decode_reduced(*view, source, halvings, output, error);
        if (status != RF_BAD_IMAGE)
            return status;
    }
    return decode_and_run(view, source, 0, output, error);
}
