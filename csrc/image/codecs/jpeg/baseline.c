/* A row of MCUs at a time: skip to the rect, decode and transform a few MCUs at a time, and skip
 * the rest. */
#include "image/codecs/jpeg/baseline.h"

enum {
    RUN_MCUS = 8 /* Few enough that their coefficients stay in cache. Even, for whole pairs. */
};

typedef struct {
    rf_planes planes;
    /* The run's coefficients, by component and row of blocks. */
    rf_block_pair strips[RF_JPEG_COMPONENTS][2][RUN_MCUS];
    rf_seek_point *seek_points;  /* NULL, or one for the end of each row of MCUs. */
    size_t kept_bits, most_bits; /* Of the needed MCUs. */
    rf_scan scan;
} baseline;

/* `run` is counted from the first of the needed columns. */
static bool transform_run(baseline *decoder, int32_t component, int32_t row, rf_span run) {
    const rf_plane *plane = &decoder->planes.of[component];
    rf_span blocks = {run.start * plane->blocks_across, run.length * plane->blocks_across};
    for (int32_t i = 0; i < plane->blocks_down; i++)
        if (!rf_planes_transform(&decoder->planes, component, row * plane->blocks_down + i, blocks,
                                 decoder->strips[component][i]))
            return false;
    return true;
}

/* Other threads may be writing the same seek points, with the same values. */
static bool finish_row(baseline *decoder, int32_t row, int32_t mcus_left) {
    rf_scan *scan = &decoder->scan;
    if (!decoder->seek_points)
        return rf_scan_read(scan, mcus_left, false);
    uint64_t known = atomic_load_explicit(&decoder->seek_points[row], memory_order_relaxed);
    if (known)
        return rf_scan_jump(scan, known, (row + 1) * decoder->planes.mcus_across);
    if (!rf_scan_read(scan, mcus_left, false))
        return false;
    atomic_store_explicit(&decoder->seek_points[row], rf_scan_seek_point(scan),
                          memory_order_relaxed);
    return true;
}

static bool read_mcu_row(rf_planes *planes, int32_t row) {
    baseline *decoder = (baseline *)planes;
    rf_scan *scan = &decoder->scan;
    rf_span columns = planes->columns;
    if (row < planes->rows.start)
        return finish_row(decoder, row, planes->mcus_across);
    if (!rf_scan_read(scan, columns.start, false))
        return false;
    size_t before = rf_scan_bits_read(scan);
    for (int32_t done = 0; done < columns.length; done += RUN_MCUS) {
        rf_span run = {done, RF_MIN(RUN_MCUS, columns.length - done)};
        if (!rf_scan_read(scan, run.length, true))
            return false;
        for (int32_t i = 0; i < planes->count; i++)
            if (!transform_run(decoder, i, row, run))
                return false;
    }
    decoder->kept_bits += rf_scan_bits_read(scan) - before;
    return decoder->kept_bits <= decoder->most_bits &&
           finish_row(decoder, row, planes->mcus_across - rf_span_end(columns));
}

static bool is_at_end(const rf_planes *planes) {
    return rf_scan_is_at_end(&((const baseline *)planes)->scan);
}

static void add_blocks(baseline *decoder, rf_mcu_block block) {
    const rf_plane *plane = &decoder->planes.of[block.component];
    bool needed = block.component < decoder->planes.count;
    block.per_mcu = plane->blocks_across;
    for (int32_t y = 0; y < plane->blocks_down; y++) {
        block.strip = needed ? decoder->strips[block.component][y] : NULL;
        if (needed)
            memset(block.strip, 0, RUN_MCUS / 2 * block.per_mcu * sizeof *block.strip);
        for (block.column = 0; block.column < block.per_mcu; block.column++)
            decoder->scan.blocks[decoder->scan.block_count++] = block;
    }
}

bool rf_baseline_prepare(const rf_image_source *source, const rf_jpeg_frame *frame) {
    bool skips = source->gray || source->rect.y.start ||
                 source->rect.x.length < rf_reduced(source->size.width, source->halvings);
    return rf_huffman_prepare(source->huffman, frame, skips);
}

rf_planes *rf_baseline_new(const rf_image_source *source, const rf_jpeg_frame *frame) {
    baseline *decoder = rf_arena_alloc(source->scratch, sizeof *decoder);
    if (!decoder || !rf_planes_start(&decoder->planes, source, frame))
        return NULL;
    decoder->planes.read_mcu_row = read_mcu_row;
    decoder->planes.is_at_end = is_at_end;
    decoder->kept_bits = 0;
    decoder->most_bits = source->halvings ? source->most_bits : SIZE_MAX;
    decoder->seek_points = source->seek_points;
    rf_scan_start(&decoder->scan, frame, decoder->planes.kernels);
    for (int32_t i = 0; i < frame->component_count; i++) {
        const rf_jpeg_component *component = &frame->components[i];
        add_blocks(decoder, (rf_mcu_block){.dc = &source->huffman->dc[component->dc_table],
                                           .ac = source->huffman->ac[component->ac_table],
                                           .component = i});
    }
    return &decoder->planes;
}
