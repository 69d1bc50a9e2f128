#include "image/stored.h"

#include <math.h>

#include "image/box.h"

enum { LOW_BYTE = 0, HIGH_BYTE = 8 }; /* As shifts. */

static int32_t most_of(const rf_image_source *source) {
    return source->sixteen_bits ? UINT16_MAX : UINT8_MAX;
}

static rf_status check_rules(const rf_stored_rules *rules, const rf_image_source *source,
                             int32_t channels, rf_error *error) {
    if (rules->channels && rules->channels != channels)
        return rf_fail(error, RF_BAD_SCHEMA,
                       "the transform has a fill, mean or std for each of %d channels, but this "
                       "image stores %d",
                       rules->channels, channels);
    if (rules->needs_eight_bits && source->sixteen_bits)
        return rf_fail(error, RF_BAD_SCHEMA,
                       "this image stores uint16, which ToDtype does not turn into uint8");
    for (const rf_stored_fill *fill = rules->fills; fill < rules->fills + rules->fill_count; fill++)
        for (int32_t i = 0; i < channels; i++)
            if (!fill->is_share && fill->values[i] > most_of(source))
                return rf_fail(error, RF_BAD_SCHEMA,
                               "the transform has the fill %g, but this image stores uint8",
                               fill->values[i]);
    return RF_OK;
}

rf_status rf_stored_fit_plan(const rf_plan **plan, const rf_image_source *source, rf_error *error) {
    int32_t channels = rf_stored_channels(source);
    RF_TRY(check_rules(&(*plan)->stored_rules, source, channels, error));
    rf_plan *fitted = rf_arena_alloc(source->scratch, sizeof *fitted);
    if (!fitted)
        return rf_arena_failure(source->scratch, error);
    *fitted = **plan;
    fitted->format.channels.count = channels;
    *plan = fitted;
    return RF_OK;
}

/* Turns `pixel` from the number of a fill into one byte of each of its values. */
static void look_up_fill(const rf_stored_rules *rules, int32_t most, int shift, uint8_t *pixel) {
    const rf_stored_fill *fill = &rules->fills[RF_MIN(pixel[0], rules->fill_count - 1)];
    for (int i = 0; i < RF_PIXEL_BYTES; i++)
        pixel[i] = (uint8_t)(lrint(fill->values[i] * (fill->is_share ? most : 1)) >> shift);
}

static void set_fill(rf_op *op, const rf_stored_rules *rules, int32_t most, int shift) {
    if (op->kind == &rf_crop_op || op->kind == &rf_selective_crop_op) {
        look_up_fill(rules, most, shift, op->crop.border.fill);
    } else if (op->kind == &rf_affine_op) {
        look_up_fill(rules, most, shift, op->warp.fill);
    } else if (op->kind == &rf_erase_levels_op) {
        uint8_t pixel[RF_PIXEL_BYTES] = {(uint8_t)op->erase.values[0]};
        look_up_fill(rules, most, shift, pixel);
        for (int i = 0; i < RF_PIXEL_BYTES; i++)
            op->erase.values[i] = pixel[i];
    }
}

/* Runs a copy of the view on one byte of the values. */
static rf_status run_on_byte(rf_view view, int32_t most, int shift, rf_image *image, bool shared,
                             void *output, rf_error *error) {
    rf_op_list *list = &view.drawn;
    rf_op *ops = rf_arena_alloc(list->scratch, RF_MAX(list->count, 1) * sizeof *ops);
    if (!ops)
        return rf_arena_failure(list->scratch, error);
    list->ops = memcpy(ops, list->ops, list->count * sizeof *ops);
    for (int32_t i = 0; i < list->count; i++)
        set_fill(&ops[i], &view.plan->stored_rules, most, shift);
    return rf_view_run(&view, image, shared, output, error);
}

/* A plane for each channel, of each byte of the values. */
typedef struct {
    uint8_t *high, *low; /* `high` is zeros for values of 8 bits. */
    size_t area;
    int32_t channels;
} byte_planes;

static rf_status make_planes(const rf_view *view, const rf_image_source *source, rf_image *image,
                             bool shared, byte_planes *planes, rf_error *error) {
    rf_plan plan = *view->plan;
    plan.format.planar = true;
    plan.format.floats = false;
    rf_view on_levels = *view;
    on_levels.plan = &plan;
    on_levels.drawn.count = rf_count_level_ops(&view->drawn);

    size_t area = (size_t)rf_area(view->drawn.size), count = area * plan.format.channels.count;
    uint8_t *bytes = rf_arena_alloc(source->scratch, 2 * count);
    if (!bytes)
        return rf_arena_failure(source->scratch, error);
    *planes = (byte_planes){bytes, bytes + count, area, plan.format.channels.count};
    int32_t most = most_of(source);
    if (!source->sixteen_bits) {
        memset(planes->high, 0, count);
        return run_on_byte(on_levels, most, LOW_BYTE, image, shared, planes->low, error);
    }
    rf_arena_mark mark = rf_arena_here(source->scratch);
    RF_TRY(run_on_byte(on_levels, most, HIGH_BYTE, image, shared, planes->high, error));
    rf_arena_rewind(source->scratch, mark);
    rf_image low = source->low_bytes;
    rf_image_narrow(&low, rf_rect_within(view->input, source->rect));
    return run_on_byte(on_levels, most, LOW_BYTE, &low, shared, planes->low, error);
}

/* Sets each value of the output to `expression`, of `value` and `channel`. */
#define JOIN(planes, planar, output, expression)                                                   \
    for (int32_t channel = 0; channel < (planes).channels; channel++) {                            \
        size_t first = channel * (planes).area, step = (planar) ? 1 : (planes).channels;           \
        for (size_t i = 0, to = (planar) ? first : (size_t)channel; i < (planes).area;             \
             i++, to += step) {                                                                    \
            uint16_t value = (uint16_t)((planes).high[first + i] << 8 | (planes).low[first + i]);  \
            (output)[to] = (expression);                                                           \
        }                                                                                          \
    }

static rf_status join_as_floats(const rf_view *view, int32_t most, byte_planes planes, void *output,
                                rf_error *error) {
    const rf_format *format = &view->plan->format;
    const rf_op_list *list = &view->drawn;
    size_t count = planes.area * planes.channels;
    bool narrows = format->float_type != RF_FLOAT32;
    float *values = narrows ? rf_arena_alloc(list->scratch, count * sizeof *values) : output;
    if (!values)
        return rf_arena_failure(list->scratch, error);

    /* An unscaled cast is a std of 1 / 255, whatever the type. */
    double divisor = view->plan->stored_rules.unscaled ? UINT8_MAX : most;
    double gain[RF_PIXEL_BYTES], bias[RF_PIXEL_BYTES];
    for (int32_t i = 0; i < planes.channels; i++) {
        gain[i] = 1 / (divisor * format->std[i]);
        bias[i] = -format->mean[i] / format->std[i];
    }
    JOIN(planes, format->planar, values, (float)(value * gain[channel] + bias[channel]))

    rf_floats image = {values, list->size, planes.channels, format->planar ? planes.area : 1,
                       format->planar ? 1 : planes.channels};
    for (int32_t i = rf_count_level_ops(list); i < list->count; i++)
        list->ops[i].kind->run_on_floats(&list->ops[i], image);
    if (narrows)
        rf_best_float_kernels(format->float_type)->narrow(values, count, output);
    return RF_OK;
}

rf_status rf_stored_run(const rf_view *view, const rf_image_source *source, rf_image *image,
                        bool shared, void *output, rf_error *error) {
    const rf_format *format = &view->plan->format;
    /* The store's kernels interleave 1, 3 or 4 channels of bytes. */
    if (!source->sixteen_bits && format->channels.count != 2)
        return run_on_byte(*view, UINT8_MAX, LOW_BYTE, image, shared, output, error);

    byte_planes planes = {0};
    RF_TRY(make_planes(view, source, image, shared, &planes, error));
    if (format->floats)
        return join_as_floats(view, most_of(source), planes, output, error);
    if (source->sixteen_bits) {
        JOIN(planes, format->planar, (uint16_t *)output, value)
    } else {
        JOIN(planes, format->planar, (uint8_t *)output, (uint8_t)value)
    }
    return RF_OK;
}
