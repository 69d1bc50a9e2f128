/* The step that repeats another image's geometry. It copies the ops that were drawn for that image,
 * so it holds for every step, however they nest and whatever random numbers they take. */
#include <stdlib.h>

#include "image/box.h"
#include "image/geometry.h"
#include "image/steps/step.h"

typedef struct {
    uint8_t fill[RF_PIXEL_BYTES];
    bool nearest; /* No values may be blended. */
} follow_args;

static bool is_transposed(rf_size a, rf_size b) {
    return a.width == b.height && a.height == b.width && a.width != a.height;
}

bool rf_can_follow(rf_size a, rf_size b) {
    int64_t excess = (int64_t)a.width * b.height - (int64_t)b.width * a.height;
    return !is_transposed(a, b) &&
           llabs(excess) < (int64_t)RF_MAX(a.width, b.width) + RF_MAX(a.height, b.height);
}

static rf_status scale_to(const rf_draw *draw, rf_size size, rf_filter filter) {
    rf_size own = draw->list->size;
    if (rf_same_sizes(own, size))
        return RF_OK;
    if (!rf_can_follow(own, size))
        return rf_fail(draw->error, RF_BAD_SCHEMA,
                       "this image is stored as %dx%d, and the one that it follows as %dx%d; they "
                       "must show the same scene in the same proportions%s",
                       own.width, own.height, size.width, size.height,
                       is_transposed(own, size) ? ", before any EXIF orientation" : "");
    rf_add_resize(draw->list, size, filter);
    return RF_OK;
}

/* The same warp by nearest neighbour, which only rf_affine_op has. */
static void make_warp_nearest(rf_op *op) {
    if (op->kind == &rf_warp_op) {
        op->kind = &rf_affine_op;
        op->warp.x.offset += 0.5;
        op->warp.y.offset += 0.5;
    }
    op->warp.filter = RF_NEAREST;
}

static void adapt(rf_op *op, const follow_args *args) {
    if (op->kind == &rf_crop_op || op->kind == &rf_selective_crop_op) {
        memcpy(op->crop.border.fill, args->fill, RF_PIXEL_BYTES);
    } else if (op->kind == &rf_affine_op || op->kind == &rf_warp_op) {
        memcpy(op->warp.fill, args->fill, RF_PIXEL_BYTES);
        if (args->nearest)
            make_warp_nearest(op);
    } else if (op->kind == &rf_resize_op && args->nearest &&
               op->resize.filter != RF_NEAREST_BEFORE) {
        op->resize.filter = RF_NEAREST;
    }
}

static rf_status follow(const rf_draw *draw) {
    const follow_args *args = draw->step->args;
    const rf_geometry *leader = draw->list->companions.leader;
    if (!leader) /* Only a size is asked for, and the caller starts from the leader's. */
        return RF_OK;
    RF_TRY(scale_to(draw, leader->stored, args->nearest ? RF_NEAREST : RF_BILINEAR));
    for (const rf_op *drawn = leader->ops; drawn < leader->ops + leader->count; drawn++) {
        rf_op *op = rf_add_op(draw->list, drawn->kind, drawn->output_size);
        *op = *drawn;
        adapt(op, args);
    }
    return RF_OK;
}

const rf_step_kind rf_following_steps[] = {
    {.name = "follow",
     .draw = follow,
     .params = {RF_PARAM(follow_args, fill), RF_PARAM(follow_args, nearest)}},
    {0},
};
