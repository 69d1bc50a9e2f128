#include "image/render.h"

#include <stdlib.h>

#include "image/box.h"
#include "image/codecs/jpeg/huffman.h"
#include "image/codecs/jpeg/libjpeg.h"
#include "image/codecs/source.h"
#include "image/stored.h"
#include "image/view.h"

struct rf_decoder {
    rf_libjpeg *libjpeg;
    rf_huffman_tables huffman;
    rf_companions companions;

    /* The image between rf_render_begin and rf_render_finish. */
    rf_image_source source;
    rf_view first;
    bool has_more_views;
    rf_image decoded; /* Only if it has more views: all that any of them needs. */
};

rf_decoder *rf_decoder_new(void) {
    rf_decoder *decoder = calloc(1, sizeof *decoder);
    if (decoder && (decoder->libjpeg = rf_libjpeg_new()))
        return decoder;
    free(decoder);
    return NULL;
}

void rf_decoder_free(rf_decoder *decoder) {
    if (decoder)
        rf_libjpeg_free(decoder->libjpeg);
    free(decoder);
}

void rf_decoder_show_boxes(rf_decoder *decoder, const rf_boxes *boxes) {
    decoder->companions.boxes = boxes;
}

void rf_decoder_show_leader(rf_decoder *decoder, const rf_geometry *leader) {
    decoder->companions.leader = leader;
}

size_t rf_pixel_bytes(const rf_plan *plan, rf_pixel_type type) {
    const rf_format *format = &plan->format;
    if (!plan->stored)
        type = (rf_pixel_type){format->channels.count, 8};
    size_t bytes =
        format->floats ? rf_float_kernels_plain[format->float_type].bytes : (size_t)type.bits / 8;
    return type.channels * bytes;
}

static rf_image_source *new_source(rf_decoder *decoder, const rf_plan *plan, rf_bytes encoded,
                                   rf_arena *scratch) {
    decoder->source = (rf_image_source){
        .encoded = encoded,
        .scratch = scratch,
        .libjpeg = decoder->libjpeg,
        .huffman = &decoder->huffman,
        .gray = plan->decode_gray,
        .stored = plan->stored,
        .lenient = plan->lenient,
        .max_scans = plan->max_scans,
    };
    return &decoder->source;
}

static rf_status open_source(rf_image_source *source, const rf_raw_shape *shape, rf_error *error) {
    return shape ? rf_image_source_open_either(source, *shape, error)
                 : rf_image_source_open(source, error);
}

static rf_status draw_view(rf_decoder *decoder, const rf_plan *plan, uint64_t key, rf_view *view,
                           rf_size *output_size, rf_error *error) {
    rf_image_source *source = &decoder->source;
    rf_orientation orientation =
        plan->exif_orientation ? rf_exif_orientation(source->exif) : (rf_orientation){0};
    if (plan->stored)
        RF_TRY(rf_stored_fit_plan(&plan, source, error));
    RF_TRY(rf_view_draw(view, plan, source->size, orientation, decoder->companions, key,
                        source->scratch, error));
    *output_size = view->drawn.size;
    return RF_OK;
}

/* Draws the first view of the source, which is open. */
static rf_status draw(rf_decoder *decoder, const rf_plan *plan, uint64_t key, rf_size *output_size,
                      rf_error *error) {
    RF_TRY(draw_view(decoder, plan, key, &decoder->first, output_size, error));
    decoder->source.rect = decoder->first.input;
    decoder->has_more_views = false;
    return RF_OK;
}

rf_status rf_render_begin(rf_decoder *decoder, const rf_plan *plan, rf_bytes encoded, uint64_t key,
                          rf_arena *scratch, rf_size *output_size, rf_error *error) {
    return rf_render_begin_either(decoder, plan, encoded, NULL, key, scratch, output_size, error);
}

rf_status rf_render_begin_either(rf_decoder *decoder, const rf_plan *plan, rf_bytes image,
                                 const rf_raw_shape *shape, uint64_t key, rf_arena *scratch,
                                 rf_size *output_size, rf_error *error) {
    RF_TRY(open_source(new_source(decoder, plan, image, scratch), shape, error));
    return draw(decoder, plan, key, output_size, error);
}

rf_status rf_render_begin_raw(rf_decoder *decoder, const rf_plan *plan, rf_bytes pixels,
                              rf_raw_shape shape, uint64_t key, rf_arena *scratch,
                              rf_size *output_size, rf_error *error) {
    RF_TRY(rf_image_source_open_raw(new_source(decoder, plan, pixels, scratch), shape, error));
    return draw(decoder, plan, key, output_size, error);
}

rf_status rf_read_image_header(rf_decoder *decoder, rf_bytes encoded, const rf_raw_shape *shape,
                               rf_arena *scratch, rf_error *error) {
    static const rf_plan ANY_IMAGE = {.max_scans = INT32_MAX, .stored = true};
    return open_source(new_source(decoder, &ANY_IMAGE, encoded, scratch), shape, error);
}

static rf_pixel_type type_of(const rf_image_source *source) {
    return (rf_pixel_type){rf_stored_channels(source), source->sixteen_bits ? 16 : 8};
}

rf_stored_image rf_render_describe(const rf_decoder *decoder) {
    const rf_image_source *source = &decoder->source;
    bool transposed = rf_exif_orientation(source->exif).transpose;
    return (rf_stored_image){source->format, source->size, source->channels, transposed,
                             type_of(source)};
}

rf_pixel_type rf_render_pixel_type(const rf_decoder *decoder) {
    return decoder->source.stored ? type_of(&decoder->source) : (rf_pixel_type){0};
}

bool rf_render_was_completed(const rf_decoder *decoder) {
    return decoder->source.completed;
}

rf_status rf_plan_output_size(const rf_plan *plan, rf_size stored, bool transposed,
                              rf_arena *scratch, rf_size *output_size, rf_error *error) {
    rf_orientation orientation = {.transpose = transposed && plan->exif_orientation};
    rf_view view;
    RF_TRY(rf_view_draw(&view, plan, stored, orientation, (rf_companions){0}, 0, scratch, error));
    *output_size = view.drawn.size;
    return RF_OK;
}

static rf_span span_around(rf_span a, rf_span b) {
    int32_t start = RF_MIN(a.start, b.start);
    return (rf_span){start, RF_MAX(rf_span_end(a), rf_span_end(b)) - start};
}

rf_status rf_render_add_view(rf_decoder *decoder, const rf_plan *plan, uint64_t key,
                             const rf_view **added, rf_size *output_size, rf_error *error) {
    rf_image_source *source = &decoder->source;
    rf_view *view = rf_arena_alloc(source->scratch, sizeof *view);
    if (!(*added = view))
        return rf_arena_failure(source->scratch, error);
    RF_TRY(draw_view(decoder, plan, key, view, output_size, error));
    source->rect = (rf_rect){span_around(source->rect.x, view->input.x),
                             span_around(source->rect.y, view->input.y)};
    decoder->has_more_views = true;
    return RF_OK;
}

void rf_render_boxes(const rf_decoder *decoder, rf_boxes *boxes) {
    rf_boxes_follow(boxes, &decoder->first.drawn);
}

rf_status rf_render_geometry(const rf_decoder *decoder, rf_arena *memory, rf_geometry *geometry,
                             rf_error *error) {
    const rf_op_list *drawn = &decoder->first.drawn;
    rf_op *ops = rf_arena_alloc(memory, RF_MAX(drawn->count, 1) * sizeof *ops);
    if (!ops)
        return rf_arena_failure(memory, error);
    *geometry = (rf_geometry){decoder->source.size, ops, 0};
    for (int32_t i = 0; i < drawn->count; i++)
        if (drawn->ops[i].kind->move)
            ops[geometry->count++] = drawn->ops[i];
    return RF_OK;
}

bool rf_render_has_geometry(const rf_decoder *decoder, const rf_geometry *geometry) {
    const rf_op_list *drawn = &decoder->first.drawn;
    int32_t count = 0;
    for (const rf_op *op = drawn->ops; op < drawn->ops + drawn->count; op++)
        if (op->kind->move && (count == geometry->count || op->kind != geometry->ops[count++].kind))
            return false;
    return count == geometry->count && rf_same_sizes(decoder->source.size, geometry->stored);
}

size_t rf_render_seek_point_count(const rf_decoder *decoder) {
    const rf_image_source *source = &decoder->source;
    bool skips = source->rect.y.start || source->rect.x.length < source->size.width;
    return skips ? source->seek_point_count : 0;
}

void rf_render_lend_seek_points(rf_decoder *decoder, rf_seek_point *seek_points) {
    decoder->source.seek_points = seek_points;
}

rf_status rf_render_finish(rf_decoder *decoder, void *output, rf_error *error) {
    rf_image_source *source = &decoder->source;
    if (decoder->has_more_views) {
        int32_t rows = source->rect.y.length;
        RF_TRY(source->codec->start(source, rows, &decoder->decoded, error));
        RF_TRY(rf_image_await(&decoder->decoded, rows, error));
        return rf_render_view(decoder, &decoder->first, output, error);
    }
    if (!source->stored)
        return rf_view_decode(&decoder->first, source, output, error);
    rf_image image;
    RF_TRY(source->codec->start(source, rf_view_rows_at_once(&decoder->first), &image, error));
    return rf_stored_run(&decoder->first, source, &image, false, output, error);
}

rf_status rf_render_view(rf_decoder *decoder, const rf_view *view, void *output, rf_error *error) {
    rf_image image = decoder->decoded;
    rf_image_narrow(&image, rf_rect_within(view->input, decoder->source.rect));
    rf_arena_mark mark = rf_arena_here(decoder->source.scratch);
    RF_TRY(decoder->source.stored
               ? rf_stored_run(view, &decoder->source, &image, true, output, error)
               : rf_view_run(view, &image, true, output, error));
    rf_arena_rewind(decoder->source.scratch, mark); /* The next view finds this memory in cache. */
    return RF_OK;
}

rf_status rf_render_check(rf_decoder *decoder, const char **suspicion, rf_error *error) {
    rf_image_source *source = &decoder->source;
    source->rect = rf_whole_rect(source->size);
    rf_image image;
    RF_TRY(source->codec->start(source, 1, &image, error));
    RF_TRY(rf_image_await(&image, image.size.height, error));
    if (source->codec->read_trailer)
        RF_TRY(source->codec->read_trailer(source, error));
    *suspicion = source->suspicion;
    return RF_OK;
}
