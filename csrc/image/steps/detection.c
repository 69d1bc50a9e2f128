/* The steps of detection recipes, with the distributions of torchvision.transforms.v2. */
#include <math.h>

#include "image/box.h"
#include "image/steps/canvas.h"
#include "image/steps/step.h"

/* torchvision draws thresholds until one is met, which may be never. */
enum { MOST_THRESHOLDS = 100 };

/* Rounds down. A side that would pass RF_MAX_SIDE comes out just past it. */
static rf_size scaled(rf_size size, double factor) {
    return (rf_size){(int32_t)fmin(fmax(size.width * factor, 1), RF_MAX_SIDE + 1),
                     (int32_t)fmin(fmax(size.height * factor, 1), RF_MAX_SIDE + 1)};
}

/* Like torchvision's, never the whole of a `room` that is not 0. */
static int32_t draw_offset(const rf_draw *draw, int32_t room) {
    return (int32_t)rf_draw_uniform(draw, (rf_range){0, room});
}

typedef struct {
    rf_range side_range;
    uint8_t fill[RF_PIXEL_BYTES];
} zoom_out_args;

static rf_status zoom_out(const rf_draw *draw) {
    const zoom_out_args *args = draw->step->args;
    rf_size size = draw->list->size, canvas = scaled(size, rf_draw_uniform(draw, args->side_range));
    int32_t left = draw_offset(draw, canvas.width - size.width);
    int32_t top = draw_offset(draw, canvas.height - size.height);
    memcpy(rf_add_crop(draw->list, -left, -top, canvas)->crop.border.fill, args->fill,
           RF_PIXEL_BYTES);
    return RF_OK;
}

typedef struct {
    rf_size target;
    rf_range scale_range;
    rf_filter filter;
} scale_jitter_args;

static rf_status scale_jitter(const rf_draw *draw) {
    const scale_jitter_args *args = draw->step->args;
    rf_size size = draw->list->size;
    double fit =
        fmin((double)args->target.width / size.width, (double)args->target.height / size.height);
    rf_add_canvas_resize(draw->list, scaled(size, fit * rf_draw_uniform(draw, args->scale_range)),
                         args->filter);
    return RF_OK;
}

typedef struct {
    rf_range scale, ratio;
    rf_bytes thresholds; /* One or more doubles. */
    int32_t trials;
} iou_crop_args;

/* The boxes that the ops so far have left, in pixels. */
static rf_status current_boxes(const rf_draw *draw, rf_boxes *boxes) {
    const rf_op_list *list = draw->list;
    const rf_boxes *stored = list->companions.boxes;
    *boxes = (rf_boxes){0};
    if (stored->count &&
        !(boxes->items = rf_arena_alloc(list->scratch, stored->count * sizeof(rf_box))))
        return rf_arena_failure(list->scratch, draw->error);
    for (size_t i = 0; i < stored->count; i++) {
        boxes->items[boxes->count] = stored->items[i];
        boxes->count += rf_box_follow(&boxes->items[boxes->count], list);
    }
    return RF_OK;
}

static double overlap(double start, double end, rf_span span) {
    return RF_MIN(end, rf_span_end(span)) - RF_MAX(start, span.start);
}

/* Whether some box has its centre in `crop`, and an intersection over union of `threshold`. */
static bool meets(const rf_boxes *boxes, rf_rect crop, double threshold) {
    rf_size size = rf_rect_size(crop);
    for (const rf_box *box = boxes->items; box < boxes->items + boxes->count; box++) {
        double width = (double)box->right - box->left, height = (double)box->bottom - box->top;
        rf_point center = {box->left + width / 2 - crop.x.start,
                           box->top + height / 2 - crop.y.start};
        if (!rf_center_is_inside(center, size))
            continue;
        double shared =
            overlap(box->left, box->right, crop.x) * overlap(box->top, box->bottom, crop.y);
        if (shared >= threshold * (width * height + (double)rf_area(size) - shared))
            return true;
    }
    return false;
}

/* False if the shape that it drew is not allowed. */
static bool draw_crop(const rf_draw *draw, const iou_crop_args *args, rf_rect *crop) {
    rf_size whole = draw->list->size;
    int32_t width = (int32_t)(whole.width * rf_draw_uniform(draw, args->scale));
    int32_t height = (int32_t)(whole.height * rf_draw_uniform(draw, args->scale));
    if (!width || !height || (double)width / height < args->ratio.low ||
        (double)width / height > args->ratio.high)
        return false;
    crop->x = (rf_span){draw_offset(draw, whole.width - width), width};
    crop->y = (rf_span){draw_offset(draw, whole.height - height), height};
    return true;
}

static rf_status iou_crop(const rf_draw *draw) {
    const iou_crop_args *args = draw->step->args;
    const double *thresholds = (const double *)args->thresholds.data;
    if (!draw->list->companions.boxes)
        return rf_fail(
            draw->error, RF_BAD_SCHEMA,
            "RandomIoUCrop chooses its crop by the boxes, so it needs a loader with boxes=True, "
            "and cannot be in an ImageFeature");
    rf_boxes boxes;
    RF_TRY(current_boxes(draw, &boxes));
    for (int round = 0; round < MOST_THRESHOLDS && boxes.count; round++) {
        double threshold =
            thresholds[rf_random_below(draw->random, args->thresholds.size / sizeof(double))];
        if (threshold >= 1)
            break;
        for (int32_t trial = 0; trial < args->trials; trial++) {
            rf_rect crop;
            if (draw_crop(draw, args, &crop) && meets(&boxes, crop, threshold)) {
                rf_add_crop(draw->list, crop.x.start, crop.y.start, rf_rect_size(crop))->kind =
                    &rf_selective_crop_op;
                return RF_OK;
            }
        }
    }
    return RF_OK;
}

const rf_step_kind rf_detection_steps[] = {
    {.name = "zoom_out",
     .draw = zoom_out,
     .params = {RF_PARAM(zoom_out_args, side_range), RF_PARAM(zoom_out_args, fill)}},
    {.name = "scale_jitter",
     .draw = scale_jitter,
     .params = {RF_PARAM(scale_jitter_args, target), RF_PARAM(scale_jitter_args, scale_range),
                RF_PARAM(scale_jitter_args, filter)}},
    {.name = "iou_crop",
     .draw = iou_crop,
     .params = {RF_PARAM(iou_crop_args, scale), RF_PARAM(iou_crop_args, ratio),
                RF_PARAM(iou_crop_args, thresholds), RF_PARAM(iou_crop_args, trials)}},
    {0},
};
