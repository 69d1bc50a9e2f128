/* Bounding boxes, and how they follow their image through its ops. */
#pragma once

#include "image/op_list.h"

typedef struct {
    float left, top, right, bottom;
    int64_t class_id;
} rf_box;

struct rf_boxes {
    rf_box *items;
    size_t count;
};

/* Turns finite fractions of the stored image into pixels of the output, in place. Boxes are clipped
 * after every op, since padding does not bring back what a crop took. Empty ones are removed. */
void rf_boxes_follow(rf_boxes *boxes, const rf_op_list *list);
