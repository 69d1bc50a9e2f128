/* Every scan has its own reader, and they take each row of MCUs in turn. So only one row's
 * coefficients exist, they stay in cache, and nothing below the rect is read. */
#include "image/codecs/jpeg/progressive/progressive.h"

#include "image/codecs/jpeg/progressive/kernels.h"

enum { MOST_ROWS = 2 /* Of one component's blocks, in a row of MCUs. */ };

typedef struct {
    rf_scan_header header;
    rf_scan_reader reader;
} scan;

typedef struct {
    rf_planes planes;
    const rf_progressive_kernels *kernels;
    int32_t component_count;
    /* A scan of one component leaves out the blocks that only pad the MCUs. */
    rf_size coded_blocks[RF_JPEG_COMPONENTS];
    rf_block_row rows[RF_JPEG_COMPONENTS * MOST_ROWS];
    int32_t scan_count;
    scan scans[];
} progressive;

static int32_t blocks_in_row(const progressive *decoder, int32_t component) {
    return decoder->planes.mcus_across * decoder->planes.of[component].blocks_across;
}

static bool read_block_row(const progressive *decoder, rf_scan_reader *reader,
                           const rf_block_row *row, int32_t width) {
    const rf_progressive_kernels *kernels = decoder->kernels;
    bool refines = reader->header->refines;
    if (!reader->header->first)
        return rf_scan_reader_read(reader, kernels->read_dc[refines], row, 0, width);
    int32_t left = RF_MIN(row->kept.start, width), right = RF_MIN(rf_span_end(row->kept), width);
    return rf_scan_reader_read(reader, kernels->skip_ac[refines], row, 0, left) &&
           rf_scan_reader_read(reader, kernels->decode_ac[refines], row, left, right) &&
           rf_scan_reader_read(reader, kernels->skip_ac[refines], row, right, width);
}

static bool read_scan(const progressive *decoder, rf_scan_reader *reader, int32_t mcu_row) {
    if (reader->header->component_count > 1)
        return read_block_row(decoder, reader, decoder->rows, decoder->planes.mcus_across);
    int32_t component = reader->header->components[0];
    int32_t down = decoder->planes.of[component].blocks_down;
    rf_size coded = decoder->coded_blocks[component];
    for (int32_t y = 0; y < RF_MIN(down, coded.height - mcu_row * down); y++)
        if (!read_block_row(decoder, reader, &decoder->rows[component * MOST_ROWS + y],
                            coded.width))
            return false;
    return true;
}

static void start_rows(progressive *decoder, int32_t component, int32_t mcu_row) {
    const rf_planes *planes = &decoder->planes;
    int32_t across = planes->of[component].blocks_across;
    rf_span kept = {planes->columns.start * across, planes->columns.length * across};
    bool is_needed = component < planes->count && mcu_row >= planes->rows.start;
    for (int32_t y = 0; y < planes->of[component].blocks_down; y++) {
        rf_block_row *row = &decoder->rows[component * MOST_ROWS + y];
        row->kept = is_needed ? kept : (rf_span){0};
        memset(row->dc, 0, blocks_in_row(decoder, component) * sizeof *row->dc);
        memset(row->nonzero, 0, blocks_in_row(decoder, component) * sizeof *row->nonzero);
    }
}

static bool transform_rows(const progressive *decoder, int32_t component, int32_t mcu_row) {
    int32_t down = decoder->planes.of[component].blocks_down;
    for (int32_t y = 0; y < down; y++) {
        const rf_block_row *row = &decoder->rows[component * MOST_ROWS + y];
        for (int32_t i = 0; i < row->kept.length; i++)
            *rf_block_at(row->pairs, i) = row->dc[row->kept.start + i];
        if (row->kept.length &&
            !rf_planes_transform(&decoder->planes, component, mcu_row * down + y,
                                 (rf_span){0, row->kept.length}, row->pairs))
            return false;
    }
    return true;
}

static bool read_mcu_row(rf_planes *planes, int32_t mcu_row) {
    progressive *decoder = (progressive *)planes;
    for (int32_t i = 0; i < decoder->component_count; i++)
        start_rows(decoder, i, mcu_row);
    for (int32_t i = 0; i < decoder->scan_count; i++)
        if (!read_scan(decoder, &decoder->scans[i].reader, mcu_row))
            return false;
    for (int32_t i = 0; i < planes->count; i++)
        if (!transform_rows(decoder, i, mcu_row))
            return false;
    return true;
}

static bool is_at_end(const rf_planes *planes) {
    const progressive *decoder = (const progressive *)planes;
    for (int32_t i = 0; i < decoder->scan_count; i++)
        if (!rf_scan_reader_is_at_end(&decoder->scans[i].reader))
            return false;
    return true;
}

static void *new_zeros(rf_arena *scratch, size_t size) {
    void *memory = rf_arena_alloc(scratch, size);
    return memory ? memset(memory, 0, size) : NULL;
}

static bool add_rows(progressive *decoder, int32_t component, rf_arena *scratch) {
    const rf_plane *plane = &decoder->planes.of[component];
    size_t blocks = (size_t)blocks_in_row(decoder, component);
    size_t pairs = (size_t)(decoder->planes.columns.length * plane->blocks_across + 1) / 2;
    for (int32_t y = 0; y < plane->blocks_down; y++) {
        rf_block_row *row = &decoder->rows[component * MOST_ROWS + y];
        if (!(row->dc = rf_arena_alloc(scratch, blocks * sizeof *row->dc)) ||
            !(row->nonzero = rf_arena_alloc(scratch, blocks * sizeof *row->nonzero)))
            return false;
        if (component < decoder->planes.count &&
            (!(row->pairs = new_zeros(scratch, pairs * sizeof *row->pairs)) ||
             !(row->corrections = new_zeros(scratch, 2 * pairs * sizeof *row->corrections))))
            return false;
    }
    return true;
}

/* A scan names a component at most once, so a unit has no more blocks than an MCU. */
static void add_blocks(const progressive *decoder, rf_scan_reader *reader) {
    const rf_scan_header *header = reader->header;
    if (header->component_count == 1) {
        reader->blocks[reader->block_count++] = (rf_unit_block){.per_unit = 1};
        return;
    }
    for (int32_t member = 0; member < header->component_count; member++) {
        int32_t component = header->components[member];
        const rf_plane *plane = &decoder->planes.of[component];
        for (int32_t y = 0; y < plane->blocks_down; y++)
            for (int32_t x = 0; x < plane->blocks_across; x++)
                reader->blocks[reader->block_count++] =
                    (rf_unit_block){component * MOST_ROWS + y, plane->blocks_across, x, member};
    }
}

rf_planes *rf_progressive_new(const rf_image_source *source, const rf_jpeg_frame *frame,
                              const rf_scan_script *script) {
    progressive *decoder =
        rf_arena_alloc(source->scratch, sizeof *decoder + script->count * sizeof(scan));
    if (!decoder || !rf_planes_start(&decoder->planes, source, frame))
        return NULL;
    rf_planes *planes = &decoder->planes;
    planes->read_mcu_row = read_mcu_row;
    planes->is_at_end = is_at_end;
    decoder->kernels = rf_best_progressive_kernels();
    decoder->component_count = frame->component_count;
    decoder->scan_count = script->count;
    rf_size luma_blocks = {(source->size.width + RF_BLOCK_SIDE - 1) / RF_BLOCK_SIDE,
                           (source->size.height + RF_BLOCK_SIDE - 1) / RF_BLOCK_SIDE};
    for (int32_t i = 0; i < frame->component_count; i++) {
        decoder->coded_blocks[i] =
            i ? (rf_size){planes->mcus_across, planes->mcus_down} : luma_blocks;
        if (!add_rows(decoder, i, source->scratch))
            return NULL;
    }
    for (int32_t i = 0; i < script->count; i++) {
        scan *next = &decoder->scans[i];
        next->header = script->scans[i];
        if (!rf_scan_reader_start(&next->reader, &next->header, planes->kernels, source->scratch))
            return NULL;
        add_blocks(decoder, &next->reader);
    }
    return planes;
}
