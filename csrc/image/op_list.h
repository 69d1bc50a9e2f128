/* The ops of one image, and how they are added. */
#pragma once

#include "core/random.h"
#include "image/op.h"

typedef struct {
    rf_op *ops;
    int32_t count;
    rf_size size; /* After the last op. */
} rf_op_list;

static inline rf_op *rf_add_op(rf_op_list *list, const rf_op_kind *kind, rf_size size) {
    rf_op *op = &list->ops[list->count++];
    *op = (rf_op){.kind = kind, .input_size = list->size, .output_size = size};
    list->size = size;
    return op;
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
    rf_add_op(list, &rf_resize_op, size)->filter = filter;
}
