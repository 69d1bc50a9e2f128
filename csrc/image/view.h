/* A view is what one plan makes of one image: the ops that were drawn, and running them. */
#pragma once

#include "image/plan.h"

typedef struct rf_view {
    const rf_plan *plan;
    rf_op_list drawn;
    rf_rect input;   /* The part of the stored image that reaches the output. */
    int32_t run_ops; /* Those on levels, less a last flip, which is left to the store. */
} rf_view;

/* The arguments are those of rf_draw_ops. Applies the plan's max_pixels. */
rf_status rf_view_draw(rf_view *view, const rf_plan *plan, rf_size stored,
                       rf_orientation orientation, rf_companions companions, uint64_t key,
                       rf_arena *scratch, rf_error *error);

/* How many consecutive rows of its input the view looks at together. */
int32_t rf_view_rows_at_once(const rf_view *view);

/* Turns `image`, which is the input rect, into `output`. Pixels that are `shared` stay unchanged.
 */
rf_status rf_view_run(const rf_view *view, rf_image *image, bool shared, void *output,
                      rf_error *error);

/* Decodes the source's rect, which is the view's input, and runs the view on it as rows come. */
rf_status rf_view_decode(const rf_view *view, struct rf_image_source *source, void *output,
                         rf_error *error);
