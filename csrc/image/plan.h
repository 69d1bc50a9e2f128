/* What is to be done to every image. Whoever fills a plan in has checked its values. */
#pragma once

#include "image/op.h"
#include "image/store.h"

typedef enum {
    RF_STEP_RESIZE,
    RF_STEP_RESIZE_SIDE, /* Keeps the aspect ratio. */
    RF_STEP_CENTER_CROP,
    RF_STEP_RANDOM_CROP,
    RF_STEP_RANDOM_RESIZED_CROP,
    RF_STEP_RANDOM_FLIP_X,
    RF_STEP_RANDOM_FLIP_Y,
    RF_STEP_COLOR_JITTER,
} rf_step_kind;

typedef struct {
    double low, high;
} rf_range;

typedef struct {
    int32_t left, top, right, bottom;
} rf_margins;

/* One transform. Each kind reads only the fields that its transform has arguments for. */
typedef struct {
    rf_step_kind kind;
    rf_size size;                 /* Of the result. Zero where that depends on the input. */
    int32_t short_side, max_side; /* Zero for no demand. */
    rf_filter filter;
    rf_margins padding;
    bool pad_if_needed;
    rf_border border;
    rf_range scale, ratio;
    double probability;
    rf_range jitter[RF_ADJUSTMENTS];
} rf_step;

/* Not changed once it is in use. Its owner keeps `steps` alive. */
struct rf_plan {
    int64_t max_pixels;
    int32_t max_scans;
    bool exif_orientation;
    rf_step *steps;
    int32_t step_count;
    rf_format format;
};
