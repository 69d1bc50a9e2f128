#include "image/codecs/png/kernels.h"

#include <stdlib.h>

#include "core/cpu.h"
#include "image/codecs/png/inflate_loop.h"

uint8_t *rf_png_inflate_block_plain(rf_png_inflater *inflater, const uint8_t *history, uint8_t *out,
                                    const uint8_t *stop) {
    return inflate_block_loop(inflater, history, out, stop);
}

static inline int paeth(int left, int up, int corner) {
    int to_left = abs(up - corner), to_up = abs(left - corner);
    int to_corner = abs(left + up - 2 * corner);
    int nearer = to_left <= to_up ? left : up;
    return RF_MIN(to_left, to_up) <= to_corner ? nearer : corner;
}

static inline int predict(rf_png_filter filter, int left, int up, int corner) {
    switch (filter) {
    case RF_FILTER_SUB:
        return left;
    case RF_FILTER_UP:
        return up;
    case RF_FILTER_AVERAGE:
        return (left + up) / 2;
    case RF_FILTER_PAETH:
        return paeth(left, up, corner);
    default:
        return 0;
    }
}

/* One byte of each pixel of a row. `above` may be `out`. */
typedef struct {
    const uint8_t *filtered, *above;
    uint8_t *out;
    size_t filtered_step, step, width;
} channel;

static inline __attribute__((always_inline)) void undo_filter(rf_png_filter filter, channel c) {
    uint8_t left = 0, corner = 0;
    for (size_t x = 0; x < c.width; x++) {
        uint8_t up = c.above[x * c.step];
        left = (uint8_t)(c.filtered[x * c.filtered_step] + predict(filter, left, up, corner));
        c.out[x * c.step] = left;
        corner = up;
    }
}

/* Has a loop for each filter. */
static inline __attribute__((always_inline)) void unfilter_channel(rf_png_filter filter,
                                                                   channel c) {
    if (filter == RF_FILTER_NONE)
        undo_filter(RF_FILTER_NONE, c);
    else if (filter == RF_FILTER_SUB)
        undo_filter(RF_FILTER_SUB, c);
    else if (filter == RF_FILTER_UP)
        undo_filter(RF_FILTER_UP, c);
    else if (filter == RF_FILTER_AVERAGE)
        undo_filter(RF_FILTER_AVERAGE, c);
    else
        undo_filter(RF_FILTER_PAETH, c);
}

void rf_png_unfilter_bytes(rf_png_filter filter, const uint8_t *filtered, size_t size,
                           uint8_t *row) {
    unfilter_channel(filter, (channel){filtered, row, row, 1, 1, size});
}

static void unfilter(const rf_png_rows *rows) {
    size_t width = rows->width;
    for (int32_t y = 0; y < rows->count; y++) {
        const uint8_t *filtered = rows->filtered + y * rows->stride;
        const uint8_t *above = y ? rows->out[y - 1] : rows->above;
        uint8_t *out = rows->out[y];
        for (int i = 0; i < 4; i++) {
            if (rows->take[i] == RF_PNG_OPAQUE)
                for (size_t x = 0; x < width; x++)
                    out[4 * x + i] = 0xFF;
            else if (i && rows->take[i] == rows->take[0])
                for (size_t x = 0; x < width; x++)
                    out[4 * x + i] = out[4 * x];
            else
                unfilter_channel(filtered[0], (channel){filtered + 1 + rows->take[i], above + i,
                                                        out + i, rows->pixel_bytes, 4, width});
        }
    }
}

const rf_png_kernels rf_png_kernels_plain = {rf_png_inflate_block_plain, unfilter};

const rf_png_kernels *rf_best_png_kernels(void) {
#if defined(__x86_64__)
    if (rf_cpu_has(RF_CPU_AVX2))
        return &rf_png_kernels_avx2;
#elif defined(__aarch64__)
    if (rf_cpu_has(RF_CPU_NEON))
        return &rf_png_kernels_neon;
#endif
    return &rf_png_kernels_plain;
}
