/* What is to be done to every image. Whoever fills a plan in has checked its values. */
#pragma once

#include "image/codecs/exif.h"
#include "image/steps/step.h"
#include "image/store.h"

/* A fill in mode="stored", where the bytes that it comes to depend on each image's type. */
typedef struct {
    double values[RF_PIXEL_BYTES];
    bool is_share; /* The values are from 0 to 1, which stands for the type's maximum. */
} rf_stored_fill;

/* What a plan in mode="stored" cannot settle until it meets an image. */
typedef struct {
    rf_stored_fill *fills; /* At least one. A step's fill is the number of one of these. */
    int32_t fill_count;
    int32_t channels; /* What arguments for each channel demand, or 0. */
    bool needs_eight_bits;
    bool unscaled; /* Floats keep the stored values. */
} rf_stored_rules;

/* Not changed once it is in use. Its owner keeps the steps alive. */
typedef struct rf_plan {
    int64_t max_pixels;
    int32_t max_scans;
    bool decode_gray; /* The steps start from luma. They may also make the output grey later. */
    bool exif_orientation;
    bool lenient; /* strict=False */
    bool stored;  /* See stored.h. The format then has room for four channels. */
    rf_stored_rules stored_rules;
    rf_step_list steps;
    rf_format format;
} rf_plan;

/* One image's ops: a pure function of the plan, the stored size and orientation, the
 * `companions`, and `key`. */
rf_status rf_draw_ops(rf_op_list *list, const rf_plan *plan, rf_size size,
                      rf_orientation orientation, rf_companions companions, uint64_t key,
                      rf_arena *scratch, rf_error *error);

/* The size of every output, or zeros when that depends on the image. */
rf_size rf_plan_fixed_size(const rf_plan *plan);
