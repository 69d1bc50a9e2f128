/* Resampling along one axis, with the filters of Pillow and of OpenCV. */
#pragma once

#include "image/kernels/kernels.h"

typedef enum {
    RF_NEAREST,
    RF_BILINEAR,
    RF_BICUBIC,
    RF_LANCZOS,

    /* OpenCV's. Only RF_AREA antialiases: the others read as few inputs however much they shrink.
     */
    RF_NEAREST_BEFORE, /* Takes the input at an output's start, and not at its centre. */
    RF_BILINEAR_ALIASED,
    RF_BICUBIC_ALIASED,
    RF_LANCZOS_ALIASED,
    RF_AREA,

    RF_BICUBIC_OR_AREA, /* MXNet's choice by direction, which rf_add_resize makes. */
} rf_filter;

/* A stretch of an axis, in pixels and their fractions. A length of 0 stands for the whole axis. */
typedef struct {
    double start, length;
} rf_extent;

/* Takes `from` pixels to `to` pixels. */
typedef struct {
    rf_filter filter;
    int32_t from, to;
    rf_extent
        covered; /* What the outputs cover of the inputs. Only for a filter that antialiases. */
} rf_resampling;

/* Whether it is one of Pillow's smooth filters, which widen as they shrink. */
bool rf_filter_antialiases(rf_filter filter);

/* The most inputs that any one output reads. */
int32_t rf_resampling_reach(rf_resampling resampling);

/* The inputs that `outputs` read. */
rf_span rf_resampling_inputs(rf_resampling resampling, rf_span outputs);

/* The taps of `outputs`, with inputs counted from the start of rf_resampling_inputs. */
rf_status rf_taps_new(rf_taps *taps, rf_resampling resampling, rf_span outputs, rf_arena *scratch,
                      rf_error *error);
