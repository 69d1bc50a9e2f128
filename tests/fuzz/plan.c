/* Random nested plans, from every table of steps but MXNet's, on a small image. A plan must give
 * the size that it states, and the same bytes with plain kernels and as one view among others.
 * An image that follows it must come out at the same size, with no value that it did not hold. */
#include "core/cpu.h"
#include "image/box.h"
#include "steps.h"

/* The input, read as choices. Once it is spent, they are all 0. */
static unsigned choose(rf_bytes *input, unsigned count) {
    if (!input->size)
        return 0;
    input->size--;
    return *input->data++ % count;
}

/* The values that Python lets through, by the argument's name. */
static const struct {
    const char *name;
    double low, high;
} RANGES[] = {
    {"size", 1, 48},         {"short_side", 1, 48},
    {"max_side", 49, 60},    {"filter", 0, 2},
    {"padding", 0, 9},       {"padding_mode", 0, 3},
    {"fill", 0, 255},        {"pad_if_needed", 0, 1},
    {"scale", 0.02, 1},      {"ratio", 0.1, 5},
    {"probability", 0, 1},   {"number", 0, 3},
    {"brightness", 0, 3},    {"contrast", 0, 3},
    {"saturation", 0, 3},    {"hue", -0.5, 0.5},
    {"alpha", 0, 2},         {"threshold", 0, 256},
    {"bits", 0, 8},          {"factor", 0, 4},
    {"radius_x", 0, 12},     {"radius_y", 0, 12},
    {"sigma", 0.05, 6},      {"degrees", -200, 200},
    {"expand", 0, 1},        {"center", -20, 60},
    {"translate", 0, 1},     {"x_shear", -89, 89},
    {"y_shear", -89, 89},    {"operation", 0, 17},
    {"whole_pixels", 0, 1},  {"filling", 0, 3},
    {"values", 0, 255},      {"gain", -2, 2},
    {"bias", -2, 2},         {"magnitude", 0, 10},
    {"line", 0, 8},          {"either_sign", 0, 1},
    {"whole_change", 0, 1},  {"count", 0, 2},
    {"longest", 0, 1},       {"scale_probability", 0, 1},
    {"scale_is_area", 0, 1}, {"aspect_probability", 0, 1},
    {"aspect", 0.5, 2},      {"centered", 0, 1},
    {"side_range", 1, 4},    {"target", 1, 48},
    {"scale_range", 0, 2},   {"trials", 0, 9},
};

/* Serves for every argument that is an array. */
static const double ASCENDING[] = {0.25, 0.5, 1};
enum { CHILDREN = 3, DEEPEST = 3 };

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static rf_arg choose_arg(rf_bytes *input, const rf_param *param) {
    rf_arg arg = {.name = param->name, .count = rf_param_value_count(param)};
    if (param->type == RF_ARG_BYTES) {
        arg.bytes = (rf_bytes){(const uint8_t *)ASCENDING, sizeof ASCENDING};
        return arg;
    }
    size_t row = 0;
    while (strcmp(RANGES[row].name, param->name) != 0)
        REQUIRE(++row < sizeof RANGES / sizeof *RANGES); /* A new argument needs a row. */
    double low = RANGES[row].low, span = RANGES[row].high - low;
    for (int32_t i = 0; i < arg.count; i++)
        arg.values[i] = low + (param->type == RF_ARG_DOUBLES ? span * choose(input, 256) / 255
                                                             : choose(input, (unsigned)span + 1));
    if (param->type == RF_ARG_DOUBLES)
        qsort(arg.values, arg.count, sizeof(double), compare);
    return arg;
}

static void choose_step(rf_bytes *input, rf_step *step, int depth, bool colors) {
    static const rf_step_kind *const tables[] = {
        rf_color_steps,  rf_geometry_steps, rf_parent_steps,    rf_affine_steps,
        rf_policy_steps, rf_erasing_steps,  rf_detection_steps, rf_timm_steps};
    const rf_step_kind *table = tables[choose(input, sizeof tables / sizeof *tables)];
    if (!colors && (table == rf_color_steps || table == rf_policy_steps))
        table = rf_geometry_steps;
    unsigned kinds = 0;
    while (table[kinds].name)
        kinds++;
    const rf_step_kind *kind = &table[choose(input, kinds)];
    if (kind->has_children && depth == DEEPEST)
        kind = colors ? rf_color_steps : rf_geometry_steps;
    rf_arg args[RF_MAX_PARAMS];
    int32_t count = 0;
    for (; count < RF_MAX_PARAMS && kind->params[count].name; count++)
        args[count] = choose_arg(input, &kind->params[count]);
    init_step(step, kind->name, args, count, kind->has_children ? CHILDREN : 0);
    for (int32_t i = 0; i < step->children.count; i++)
        choose_step(input, &step->children.items[i], depth + 1, colors);
}

static rf_plan choose_plan(rf_bytes *input, int32_t channels, bool stored) {
    static rf_stored_fill fills[] = {{{0}, false}, {{0, 0.25, 0.5, 1}, true}};
    rf_plan plan = {
        .max_pixels = 1 << 16,
        .decode_gray = channels == 1 && !stored,
        .stored = stored,
        .stored_rules = {.fills = fills, .fill_count = 2},
        .format = {.channels = {channels, {0, 1, 2, 3}}, .std = {1, 1, 1, 1}},
    };
    plan.format.planar = choose(input, 2);
    plan.format.floats = choose(input, 2);
    plan.format.float_type = choose(input, RF_FLOAT_TYPES);
    plan.steps = new_steps(choose(input, 6));
    /* Two channels leave a pixel's blue undefined. Python refuses colour steps on stored values. */
    for (int32_t i = 0; i < plan.steps.count; i++)
        choose_step(input, &plan.steps.items[i], 0, channels != 2);
    return plan;
}

typedef struct {
    rf_decoder *decoder;
    rf_bytes pixels;
    rf_raw_shape shape;
    uint64_t key;
} sample;

enum { MOST_OUTPUT = 1 << 20 };

/* The output of `plan`, as a view after `first` unless that is NULL. Empty after any failure. */
static rf_bytes render(const sample *sample, const rf_plan *first, const rf_plan *plan) {
    static uint8_t first_output[MOST_OUTPUT] __attribute__((aligned(4)));
    rf_budget budget = {.limit = 16 << 20};
    rf_arena scratch = {.budget = &budget};
    rf_error error;
    rf_size size, first_size = {0};
    const rf_view *view = NULL;
    bool ok =
        rf_render_begin_raw(sample->decoder, first ? first : plan, sample->pixels, sample->shape,
                            sample->key, &scratch, first ? &first_size : &size, &error) == RF_OK;
    if (ok && first)
        ok = rf_area(first_size) <= MOST_OUTPUT / 16 &&
             rf_render_add_view(sample->decoder, plan, sample->key, &view, &size, &error) == RF_OK;
    rf_bytes result = {0};
    if (ok && rf_area(size) <= MOST_OUTPUT / 16) {
        rf_size stated = rf_plan_fixed_size(plan);
        REQUIRE(!stated.width || (stated.width == size.width && stated.height == size.height));
        size_t bytes = rf_area(size) * rf_pixel_bytes(plan, rf_render_pixel_type(sample->decoder));
        uint8_t *output = malloc(bytes);
        ok = rf_render_finish(sample->decoder, first ? first_output : output, &error) == RF_OK &&
             (!first || rf_render_view(sample->decoder, view, output, &error) == RF_OK);
        result = (rf_bytes){output, ok ? bytes : 0};
    }
    rf_arena_release(&scratch);
    REQUIRE(budget.used == 0);
    return result;
}

static void require_same(rf_bytes expected, rf_bytes found) {
    if (expected.size && found.size)
        REQUIRE(expected.size == found.size && memcmp(expected.data, found.data, found.size) == 0);
    free((void *)found.data);
}

/* Runs a mask of two classes, stored `scale` times as large, behind the plan. */
static void follow(const sample *leader, const rf_plan *plan, int32_t scale) {
    enum { FIRST = 10, SECOND = 200, FILL = 77 };
    static rf_stored_fill fills[] = {{{0}, false}, {{FILL}, false}};
    static rf_geometry geometry;
    static rf_decoder *decoder;
    if (!decoder)
        rf_decoder_show_leader(decoder = rf_decoder_new(), &geometry);
    rf_arena scratch = {0};
    rf_error error;
    rf_size size;
    if (rf_render_begin_raw(leader->decoder, plan, leader->pixels, leader->shape, leader->key,
                            &scratch, &size, &error) == RF_OK) {
        REQUIRE(rf_render_geometry(leader->decoder, &scratch, &geometry, &error) == RF_OK);
        REQUIRE(rf_render_has_geometry(leader->decoder, &geometry));
        rf_plan following = {.max_pixels = 1 << 16,
                             .stored = true,
                             .stored_rules = {.fills = fills, .fill_count = 2},
                             .steps = new_steps(1)};
        rf_arg args[] = {{"fill", 4, .values = {1}}, {"nearest", 1, .values = {true}}};
        init_step(following.steps.items, "follow", args, 2, 0);
        rf_raw_shape shape = {leader->shape.height * scale, leader->shape.width * scale, 1};
        size_t area = shape.height * shape.width;
        uint8_t *classes = rf_arena_alloc(&scratch, area);
        for (size_t i = 0; i < area; i++)
            classes[i] = rf_scramble(i) & 1 ? FIRST : SECOND;
        rf_bytes mask = render(&(sample){decoder, {classes, area}, shape, 0}, NULL, &following);
        REQUIRE(!mask.size || mask.size == (size_t)rf_area(size));
        for (size_t i = 0; i < mask.size; i++)
            REQUIRE(mask.data[i] == FIRST || mask.data[i] == SECOND || mask.data[i] == FILL);
        free((void *)mask.data);
        rf_step_list_free(&following.steps);
    }
    rf_arena_release(&scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static rf_decoder *decoder;
    static rf_box box = {0.1f, 0.2f, 0.7f, 0.9f, 0};
    static rf_boxes boxes = {.items = &box, .count = 1};
    if (!decoder)
        decoder = rf_decoder_new();
    rf_decoder_show_boxes(decoder, &boxes);

    rf_bytes input = {data, size};
    unsigned kind = choose(&input, 6);
    int32_t channels = (int32_t[]){3, 1, 4, 1, 2, 3}[kind];
    bool stored = kind >= 3;
    sample sample = {.decoder = decoder, .key = choose(&input, 256)};
    sample.shape.channels = channels;
    sample.shape.width = 1 + choose(&input, 70);
    sample.shape.height = 1 + choose(&input, 40);
    size_t bytes = sample.shape.height * sample.shape.width * channels;
    uint8_t *pixels = malloc(bytes);
    for (size_t i = 0; i < bytes; i++)
        pixels[i] = (uint8_t)rf_scramble(i);
    sample.pixels = (rf_bytes){pixels, bytes};
    rf_plan plan = choose_plan(&input, channels, stored);
    rf_plan other = choose_plan(&input, channels, stored);

    rf_bytes expected = render(&sample, NULL, &plan);
    require_same(expected, render(&sample, &other, &plan));
    rf_cpu_allow(0);
    require_same(expected, render(&sample, NULL, &plan));
    rf_cpu_allow(~0u);
    follow(&sample, &plan, 1 + choose(&input, 3));

    free((void *)expected.data);
    free(pixels);
    rf_step_list_free(&plan.steps);
    rf_step_list_free(&other.steps);
    return 0;
}
