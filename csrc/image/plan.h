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
    RF_STEP_PAD,
    RF_STEP_LETTERBOX,
    RF_STEP_LIGHTING,
    RF_STEP_MXNET_WARP,
    RF_STEP_MXNET_CROP,
    RF_STEP_MXNET_AREA_CROP,
    RF_STEP_MXNET_SQUARE_CROP,
    RF_STEP_MXNET_HLS,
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
    rf_range degrees, shear;
    rf_range side;    /* Of a square crop, or of a warp's canvas. */
    bool anywhere;    /* Crop at a random place, not in the middle. */
    double spread[3]; /* Of hue, lightness and saturation, or of each component of lighting. */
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
