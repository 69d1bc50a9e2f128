/* Sizes, rounding and distributions are torchvision's. Python rounds halves to even, like rint.
 * Saved loader state depends on the order of the draws. */
#include "image/draw.h"

#include <math.h>

#include "core/random.h"

enum { MAX_ORIENTATION_OPS = 3, MAX_OPS_PER_STEP = 4, CROP_ATTEMPTS = 10 };

static rf_op *append(rf_op_list *list, const rf_op_kind *kind, rf_size size) {
    rf_op *op = &list->ops[list->count++];
    *op = (rf_op){.kind = kind, .input_size = list->size, .output_size = size};
    list->size = size;
    return op;
}

static rf_op *crop(rf_op_list *list, int32_t left, int32_t top, rf_size size) {
    rf_op *op = append(list, &rf_crop_op, size);
    op->crop.left = left;
    op->crop.top = top;
    return op;
}

static void pad(rf_op_list *list, rf_margins margins, rf_border border) {
    rf_size size = {list->size.width + margins.left + margins.right,
                    list->size.height + margins.top + margins.bottom};
    crop(list, -margins.left, -margins.top, size)->crop.border = border;
}

static void resize(rf_op_list *list, rf_size size, rf_filter filter) {
    append(list, &rf_resize_op, size)->filter = filter;
}

static void crop_anywhere(rf_op_list *list, rf_size size, rf_random *random) {
    int32_t top = (int32_t)rf_random_below(random, list->size.height - size.height + 1);
    int32_t left = (int32_t)rf_random_below(random, list->size.width - size.width + 1);
    crop(list, left, top, size);
}

static void orient(rf_op_list *list, rf_orientation orientation) {
    if (orientation.transpose)
        append(list, &rf_transpose_op, (rf_size){list->size.height, list->size.width});
    if (orientation.flip_x)
        append(list, &rf_flip_x_op, list->size);
    if (orientation.flip_y)
        append(list, &rf_flip_y_op, list->size);
}

/* A side that would pass RF_MAX_SIDE comes out just past it. */
static rf_size size_by_side(const rf_step *step, rf_size size) {
    int64_t shorter = RF_MIN(size.width, size.height), longer = RF_MAX(size.width, size.height);
    if (step->short_side) {
        longer = step->short_side * longer / shorter;
        shorter = step->short_side;
    }
    if (step->max_side && (longer > step->max_side || !step->short_side)) {
        shorter = RF_MAX(step->max_side * shorter / longer, 1);
        longer = step->max_side;
    }
    longer = RF_MIN(longer, RF_MAX_SIDE + 1);
    return size.width <= size.height ? (rf_size){(int32_t)shorter, (int32_t)longer}
                                     : (rf_size){(int32_t)longer, (int32_t)shorter};
}

/* Padding puts its odd pixel last, whereas cropping rounds. */
static int32_t centered_start(int32_t length, int32_t wanted) {
    return wanted > length ? -((wanted - length) / 2) : (int32_t)rint((length - wanted) / 2.0);
}

static void center_crop(rf_op_list *list, const rf_step *step) {
    int32_t left = centered_start(list->size.width, step->size.width);
    int32_t top = centered_start(list->size.height, step->size.height);
    crop(list, left, top, step->size)->crop.border = step->border;
}

static rf_status random_crop(rf_op_list *list, const rf_step *step, rf_random *random,
                             rf_error *error) {
    pad(list, step->padding, step->border);
    int32_t x_lack = RF_MAX(step->size.width - list->size.width, 0);
    int32_t y_lack = RF_MAX(step->size.height - list->size.height, 0);
    if ((x_lack || y_lack) && !step->pad_if_needed)
        return rf_fail(error, RF_BAD_SCHEMA,
                       "RandomCrop needs an image at least %d high and %d wide, but this one is %d "
                       "high and %d wide; put a Resize before it or pass pad_if_needed=True",
                       step->size.height, step->size.width, list->size.height, list->size.width);
    pad(list, (rf_margins){x_lack, y_lack, x_lack, y_lack}, step->border);
    crop_anywhere(list, step->size, random);
    return RF_OK;
}

static void crop_by_area(rf_op_list *list, const rf_step *step, rf_random *random) {
    rf_size whole = list->size;
    rf_range log_ratio = {log(step->ratio.low), log(step->ratio.high)};
    for (int attempt = 0; attempt < CROP_ATTEMPTS; attempt++) {
        double share = rf_random_uniform(random, step->scale.low, step->scale.high);
        double ratio = exp(rf_random_uniform(random, log_ratio.low, log_ratio.high));
        double area = share * (double)rf_area(whole);
        double width = rint(sqrt(area * ratio)), height = rint(sqrt(area / ratio));
        if (width > 0 && width <= whole.width && height > 0 && height <= whole.height) {
            crop_anywhere(list, (rf_size){(int32_t)width, (int32_t)height}, random);
            return;
        }
    }
    /* Nothing fitted: the largest central part whose ratio is allowed. */
    rf_size size = whole;
    double ratio = (double)whole.width / whole.height;
    if (ratio < step->ratio.low)
        size.height = RF_MAX((int32_t)rint(whole.width / step->ratio.low), 1);
    else if (ratio > step->ratio.high)
        size.width = RF_MAX((int32_t)rint(whole.height * step->ratio.high), 1);
    crop(list, (whole.width - size.width) / 2, (whole.height - size.height) / 2, size);
}

static void random_flip(rf_op_list *list, const rf_op_kind *flip, const rf_step *step,
                        rf_random *random) {
    if (rf_random_uniform(random, 0, 1) < step->probability)
        append(list, flip, list->size);
}

static void color_jitter(rf_op_list *list, const rf_step *step, rf_random *random) {
    rf_adjustment remaining[] = {RF_BRIGHTNESS, RF_CONTRAST, RF_SATURATION, RF_HUE};
    for (int count = RF_ADJUSTMENTS; count > 0; count--) {
        uint64_t chosen = rf_random_below(random, count);
        rf_adjustment adjustment = remaining[chosen];
        remaining[chosen] = remaining[count - 1];
        rf_range range = step->jitter[adjustment];
        double amount = rf_random_uniform(random, range.low, range.high);
        if (amount == (adjustment == RF_HUE ? 0 : 1))
            continue;
        rf_op *op = append(list, &rf_color_op, list->size);
        op->color.adjustment = adjustment;
        op->color.amount = (float)amount;
    }
}

static rf_status draw_step(rf_op_list *list, const rf_step *step, rf_random *random,
                           rf_error *error) {
    switch (step->kind) {
    case RF_STEP_RESIZE:
        resize(list, step->size, step->filter);
        break;
    case RF_STEP_RESIZE_SIDE:
        resize(list, size_by_side(step, list->size), step->filter);
        break;
    case RF_STEP_CENTER_CROP:
        center_crop(list, step);
        break;
    case RF_STEP_RANDOM_CROP:
        return random_crop(list, step, random, error);
    case RF_STEP_RANDOM_RESIZED_CROP:
        crop_by_area(list, step, random);
        resize(list, step->size, step->filter);
        break;
    case RF_STEP_RANDOM_FLIP_X:
        random_flip(list, &rf_flip_x_op, step, random);
        break;
    case RF_STEP_RANDOM_FLIP_Y:
        random_flip(list, &rf_flip_y_op, step, random);
        break;
    case RF_STEP_COLOR_JITTER:
        color_jitter(list, step, random);
        break;
    }
    return RF_OK;
}

static rf_status check_sides(rf_size size, rf_error *error) {
    if (size.width <= RF_MAX_SIDE && size.height <= RF_MAX_SIDE)
        return RF_OK;
    return rf_fail(error, RF_OVER_CAP,
                   "the image is, or would be resized to, more than %d pixels on a side",
                   RF_MAX_SIDE);
}

rf_status rf_draw_ops(rf_op_list *list, const rf_plan *plan, rf_size size,
                      rf_orientation orientation, uint64_t key, rf_arena *scratch,
                      rf_error *error) {
    size_t most = MAX_ORIENTATION_OPS + (size_t)plan->step_count * MAX_OPS_PER_STEP;
    *list = (rf_op_list){.ops = rf_arena_alloc(scratch, most * sizeof(rf_op)), .size = size};
    if (!list->ops)
        return rf_arena_failure(scratch, error);
    RF_TRY(check_sides(size, error));
    orient(list, orientation);
    for (int32_t i = 0; i < plan->step_count; i++) {
        rf_random random = {rf_derive_key(key, i)};
        RF_TRY(draw_step(list, &plan->steps[i], &random, error));
        RF_TRY(check_sides(list->size, error));
    }
    return RF_OK;
}

rf_size rf_plan_fixed_size(const rf_plan *plan) {
    rf_size size = {0};
    for (int32_t i = 0; i < plan->step_count; i++) {
        const rf_step *step = &plan->steps[i];
        if (step->size.width)
            size = step->size;
        else if (step->kind == RF_STEP_RESIZE_SIDE && size.width)
            size = size_by_side(step, size);
    }
    return size;
}
