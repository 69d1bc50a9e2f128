/* The ops of one image, and how they are added. */
#pragma once

#include <math.h>

#include "core/random.h"
#include "image/geometry.h"
#include "image/ops/op.h"

/* What steps may look at beside the image. Each is NULL where there is none. */
typedef struct {
    const struct rf_boxes *boxes; /* As stored. */
    const rf_geometry *leader;    /* Of the image that this one follows. */
} rf_companions;

/* Grows in `scratch`. So that draw functions need not check each addition, a list that cannot grow
 * takes further ops in place of its last and sets `out_of_memory`, which rf_check_ops reports. */
typedef struct {
    rf_op *ops;
    int32_t count, capacity;
    rf_size size;     /* After the last op. */
    int32_t channels; /* Of the output. */
    rf_companions companions;
    rf_arena *scratch;
    bool out_of_memory;
} rf_op_list;

/* Makes an empty list for an image of `size`. */
rf_status rf_op_list_init(rf_op_list *list, rf_size size, rf_arena *scratch, rf_error *error);

/* How many ops work on levels. They come first, and any others work on the stored floats. */
static inline int32_t rf_count_level_ops(const rf_op_list *list) {
    int32_t count = 0;
    while (count < list->count && !list->ops[count].kind->run_on_floats)
        count++;
    return count;
}

/* Fails if an op could not be added, or if the image now has a side above RF_MAX_SIDE. */
rf_status rf_check_ops(const rf_op_list *list, rf_error *error);

/* Adds an op whose output has `size`. The pointer is valid until the next op is added. */
rf_op *rf_add_op(rf_op_list *list, const rf_op_kind *kind, rf_size size);

/* Maps levels through a copy of `table`, in one pass with any lookup just before. */
void rf_add_lookup(rf_op_list *list, const rf_lookup_table *table);

/* Each gives what Pillow's ImageOps or ImageEnhance gives. Factors are not negative. */
void rf_add_adjustment(rf_op_list *list, rf_adjustment adjustment, double amount);
void rf_add_invert(rf_op_list *list);
void rf_add_solarize(rf_op_list *list, double threshold);
void rf_add_posterize(rf_op_list *list, int32_t bits); /* Keeps from 0 to 8. */
void rf_add_equalize(rf_op_list *list);
void rf_add_autocontrast(rf_op_list *list);
void rf_add_sharpness(rf_op_list *list, double factor);

/* Neither radius is above RF_MAX_BLUR_RADIUS. */
void rf_add_blur(rf_op_list *list, int32_t radius_x, int32_t radius_y, double sigma);

static inline rf_border rf_make_border(rf_pad_mode mode, const uint8_t *fill) {
    rf_border border = {.mode = mode};
    memcpy(border.fill, fill, RF_PIXEL_BYTES);
    return border;
}

/* Where torchvision's centre crop starts. Padding puts its odd pixel last, whereas cropping rounds.
 */
static inline int32_t rf_centered_start(int32_t length, int32_t wanted) {
    return wanted > length ? -((wanted - length) / 2) : (int32_t)rint((length - wanted) / 2.0);
}

static inline rf_op *rf_add_crop(rf_op_list *list, int32_t left, int32_t top, rf_size size) {
    rf_op *op = rf_add_op(list, &rf_crop_op, size);
    op->crop.left = left;
    op->crop.top = top;
    return op;
}

static inline void rf_add_crop_anywhere(rf_op_list *list, rf_size size, rf_random *random) {
    int32_t top = (int32_t)rf_random_below(random, list->size.height - size.height + 1);
    int32_t left = (int32_t)rf_random_below(random, list->size.width - size.width + 1);
    rf_add_crop(list, left, top, size);
}

/* An odd margin leaves its extra pixel last. */
static inline void rf_add_crop_middle(rf_op_list *list, rf_size size) {
    rf_add_crop(list, (list->size.width - size.width) / 2, (list->size.height - size.height) / 2,
                size);
}

static inline void rf_add_resize(rf_op_list *list, rf_size size, rf_filter filter) {
    if (filter == RF_BICUBIC_OR_AREA) {
        bool grows = size.width > list->size.width && size.height > list->size.height;
        bool shrinks = size.width < list->size.width && size.height < list->size.height;
        filter = grows ? RF_BICUBIC_ALIASED : shrinks ? RF_AREA : RF_BILINEAR_ALIASED;
    }
    rf_add_op(list, &rf_resize_op, size)->resize.filter = filter;
}
