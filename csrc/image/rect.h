/* Sizes and rectangles, in whole pixels. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int32_t width, height;
} rf_size;

/* The positions [start, start + length) along one axis. */
typedef struct {
    int32_t start, length;
} rf_span;

typedef struct {
    rf_span x, y;
} rf_rect;

static inline int32_t rf_span_end(rf_span span) {
    return span.start + span.length;
}

static inline rf_size rf_rect_size(rf_rect rect) {
    return (rf_size){rect.x.length, rect.y.length};
}

static inline rf_rect rf_whole_rect(rf_size size) {
    return (rf_rect){{0, size.width}, {0, size.height}};
}

static inline bool rf_same_sizes(rf_size a, rf_size b) {
    return a.width == b.width && a.height == b.height;
}

static inline int64_t rf_area(rf_size size) {
    return (int64_t)size.width * size.height;
}

static inline rf_span rf_grow_span(rf_span span, int32_t margin, int32_t limit) {
    int32_t start = span.start - margin, end = rf_span_end(span) + margin;
    start = start > 0 ? start : 0;
    return (rf_span){start, (end < limit ? end : limit) - start};
}

/* Adds margins, as far as they lie in an image of `size`. */
static inline rf_rect rf_grow_rect(rf_rect rect, int32_t margin_x, int32_t margin_y, rf_size size) {
    return (rf_rect){rf_grow_span(rect.x, margin_x, size.width),
                     rf_grow_span(rect.y, margin_y, size.height)};
}

/* The same rect, counted from the corner of `outer`. */
static inline rf_rect rf_rect_within(rf_rect rect, rf_rect outer) {
    rect.x.start -= outer.x.start;
    rect.y.start -= outer.y.start;
    return rect;
}
