#include "image/codecs/jpeg/planes.h"

/* Beside a plane's rows, for kernels and a pair's spare block. */
enum { MARGIN = 2 * RF_COLOR_BATCH };

static int32_t divide_up(int32_t value, int32_t unit) {
    return (value + unit - 1) / unit;
}

static uint8_t *plane_row(const rf_plane *from, int32_t y) {
    return from->samples + (y & from->row_mask) * from->stride;
}

/* The MCUs along one axis that hold `pixels`, and `reach` more on either side. */
static rf_span mcus_around(rf_span pixels, int32_t reach, int32_t mcu_side, int32_t image_side) {
    int32_t first = RF_MAX(pixels.start - reach, 0) / mcu_side;
    int32_t end = RF_MIN(rf_span_end(pixels) + reach, image_side);
    return (rf_span){first, divide_up(end, mcu_side) - first};
}

/* As in libjpeg, chroma that is half of luma both ways is halved once less, and not upsampled. */
static bool spares_chroma(const rf_image_source *source, const rf_jpeg_frame *frame) {
    return source->halvings && frame->x_shift && frame->y_shift;
}

/* Upsampling reaches one pixel beyond the rect. */
static void lay_out(rf_planes *planes, const rf_image_source *source, const rf_jpeg_frame *frame) {
    bool color = frame->component_count > 1 && !source->gray;
    bool upsamples = color && !spares_chroma(source, frame);
    int32_t block_side = RF_BLOCK_SIDE >> source->halvings;
    rf_size size = {rf_reduced(source->size.width, source->halvings),
                    rf_reduced(source->size.height, source->halvings)};
    rf_size mcu = {block_side << frame->x_shift, block_side << frame->y_shift};
    planes->count = color ? RF_JPEG_COMPONENTS : 1;
    planes->x_shift = upsamples ? frame->x_shift : 0;
    planes->y_shift = upsamples ? frame->y_shift : 0;
    planes->mcu = mcu;
    planes->chroma_size = (rf_size){rf_reduced(size.width, planes->x_shift),
                                    rf_reduced(size.height, planes->y_shift)};
    planes->mcus_across = divide_up(size.width, mcu.width);
    planes->mcus_down = divide_up(size.height, mcu.height);

    rf_rect rect = planes->rect = source->rect;
    planes->columns = mcus_around(rect.x, planes->x_shift, mcu.width, size.width);
    planes->rows = mcus_around(rect.y, planes->y_shift, mcu.height, size.height);
    planes->rows_read = 0;
}

static bool start_plane(const rf_planes *planes, rf_plane *out, const uint16_t *quantizers,
                        rf_arena *scratch) {
#pragma GCC unroll 64
    for (int32_t i = 0; i < RF_BLOCK_AREA; i++)
        out->quantizers.at[RF_SLOT(i)] = out->quantizers.at[RF_SLOT(i) + RF_LANE_COEFFICIENTS] =
            (int16_t)quantizers[i];

    /* Upsampling down the columns looks from one row of MCUs into the next. */
    int32_t rows = out->blocks_down * out->block_side << planes->y_shift;
    size_t width = (size_t)planes->columns.length * out->blocks_across * out->block_side;
    out->stride = (ptrdiff_t)rf_round_up(width + 2 * MARGIN, MARGIN);
    out->row_mask = rows - 1;
    if (!(out->samples = rf_arena_alloc(scratch, rows * out->stride)))
        return false;
    out->samples += MARGIN;
    return true;
}

bool rf_planes_start(rf_planes *planes, const rf_image_source *source, const rf_jpeg_frame *frame) {
    const rf_jpeg_kernels *kernels = planes->kernels = rf_best_jpeg_kernels();
    lay_out(planes, source, frame);
    planes->convert = planes->count == 1 ? kernels->convert_gray
                      : planes->x_shift  ? kernels->convert_half_width
                      : planes->y_shift  ? kernels->convert_half_height
                                         : kernels->convert_full;
    for (int32_t i = 0; i < frame->component_count; i++) {
        rf_plane *plane = &planes->of[i];
        plane->blocks_across = i ? 1 : 1 << frame->x_shift;
        plane->blocks_down = i ? 1 : 1 << frame->y_shift;
        plane->halvings = source->halvings - (i && spares_chroma(source, frame));
        plane->block_side = RF_BLOCK_SIDE >> plane->halvings;
        if (i < planes->count &&
            !start_plane(planes, plane, frame->components[i].quantizers, source->scratch))
            return false;
    }
    return true;
}

/* Rows start with the first of the two pixels that share a chroma sample. */
int32_t rf_planes_skipped_pixels(const rf_planes *planes) {
    return planes->rect.x.start & planes->x_shift;
}

bool rf_planes_transform(const rf_planes *planes, int32_t component, int32_t block_row,
                         rf_span blocks, rf_block_pair *pairs) {
    const rf_plane *plane = &planes->of[component];
    uint8_t *out =
        plane_row(plane, block_row * plane->block_side) + blocks.start * plane->block_side;
    return planes->kernels->idct[plane->halvings](pairs, divide_up(blocks.length, 2),
                                                  &plane->quantizers, out, plane->stride);
}

/* Beyond the image's sides, upsampling sees the outermost samples again. Where a plane stops short
 * of a side, what is put in its margin reaches no pixel of the rect. */
static void repeat_edges(const rf_planes *planes, const rf_plane *chroma, int32_t row) {
    int32_t side = chroma->block_side;
    int32_t width = RF_MIN(planes->chroma_size.width - planes->columns.start * side,
                           planes->columns.length * side);
    for (int32_t y = 0; y < side; y++) {
        uint8_t *samples = plane_row(chroma, row * side + y);
        samples[-1] = samples[0];
        samples[width] = samples[width - 1];
    }
}

static bool read_mcu_row(rf_planes *planes) {
    int32_t row = planes->rows_read++;
    if (!planes->read_mcu_row(planes, row))
        return false;
    for (int32_t i = 1; planes->x_shift && row >= planes->rows.start && i < planes->count; i++)
        repeat_edges(planes, &planes->of[i], row);
    return true;
}

static void convert_row(const rf_planes *planes, int32_t y, uint8_t *out) {
    /* libjpeg rounds up and down by turns. By y_shift, x_shift and the parity of y. */
    static const int16_t BIASES[2][2][2][2] = {
        [0][1] = {{4, 8}, {4, 8}}, [1][0] = {{4, 4}, {8, 8}}, [1][1] = {{8, 7}, {8, 7}}};
    int32_t skipped = rf_planes_skipped_pixels(planes);
    int32_t x = planes->rect.x.start - skipped - planes->columns.start * planes->mcu.width;
    int32_t near = y >> planes->y_shift, far = near + (y % 2 ? 1 : -1) * planes->y_shift;
    far = RF_MIN(RF_MAX(far, 0), planes->chroma_size.height - 1);

    rf_sample_rows rows = {.luma = plane_row(&planes->of[0], y) + x};
    memcpy(rows.bias, BIASES[planes->y_shift][planes->x_shift][y % 2], sizeof rows.bias);
    for (int32_t i = 1; i < planes->count; i++) {
        rows.near[i - 1] = plane_row(&planes->of[i], near) + (x >> planes->x_shift);
        rows.far[i - 1] = plane_row(&planes->of[i], far) + (x >> planes->x_shift);
    }
    planes->convert(&rows, skipped + planes->rect.x.length, out - skipped * RF_PIXEL_BYTES);
}

bool rf_planes_read_band(rf_planes *planes, const rf_image *image, rf_span band) {
    for (int32_t row = band.start; row < rf_span_end(band); row++) {
        /* libjpeg reads on before both rows of pixels that share the last chroma row. */
        int32_t y = planes->rect.y.start + row, furthest = y + 2 * planes->y_shift;
        while (planes->rows_read * planes->mcu.height <= furthest &&
               planes->rows_read < planes->mcus_down)
            if (!read_mcu_row(planes))
                return false;
        convert_row(planes, y, rf_image_row(image, row));
    }
    return true;
}
