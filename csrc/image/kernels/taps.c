#include "image/kernels/taps.h"

#include <math.h>

/* A filter, laid over the inputs. To shrink it is stretched, which is what antialiases. */
typedef struct {
    rf_resampling resampling;
    double step;    /* Inputs from one output to the next. */
    double stretch; /* Inputs in one unit of the filter. */
    double radius;  /* In inputs. */
    int32_t reach;
} footprint;

/* A radius of 0 means one input, unweighted. */
static const struct {
    double radius;
    bool antialiases;
    bool repeats_edges; /* Otherwise the weights that fall outside the image are left out. */
} FILTERS[] = {
    [RF_NEAREST] = {.radius = 0},
    [RF_BILINEAR] = {.radius = 1, .antialiases = true},
    [RF_BICUBIC] = {.radius = 2, .antialiases = true},
    [RF_LANCZOS] = {.radius = 3, .antialiases = true},
    [RF_NEAREST_BEFORE] = {.radius = 0},
    [RF_BILINEAR_ALIASED] = {.radius = 1},
    [RF_BICUBIC_ALIASED] = {.radius = 2, .repeats_edges = true},
    [RF_LANCZOS_ALIASED] = {.radius = 4, .repeats_edges = true},
    [RF_AREA] = {.radius = 0.5}, /* And half of an output. */
};

bool rf_filter_antialiases(rf_filter filter) {
    return FILTERS[filter].antialiases;
}

static footprint footprint_of(rf_resampling resampling) {
    if (resampling.from == resampling.to)
        resampling.filter = RF_NEAREST;
    double length = resampling.covered.length ? resampling.covered.length : resampling.from;
    double step = length / resampling.to;
    double stretch = FILTERS[resampling.filter].antialiases ? RF_MAX(step, 1) : 1;
    double radius = FILTERS[resampling.filter].radius * stretch;
    if (resampling.filter == RF_AREA)
        radius += step / 2;
    int32_t reach = radius ? (int32_t)fmin(ceil(2 * radius), resampling.from) : 1;
    return (footprint){resampling, step, stretch, radius, reach};
}

static int32_t nearest_input(rf_resampling resampling, int32_t output) {
    if (resampling.filter == RF_NEAREST)
        return (int32_t)((2 * (int64_t)output + 1) * resampling.from / (2 * resampling.to));
    /* Two divisions, so as to round as OpenCV does. */
    double step = 1 / ((double)resampling.to / resampling.from);
    return RF_MIN((int32_t)(output * step), resampling.from - 1);
}

static inline double center_of(const footprint *print, int32_t output) {
    return (output + 0.5) * print->step + print->resampling.covered.start;
}

static inline rf_span inputs_of(const footprint *print, int32_t output) {
    rf_resampling resampling = print->resampling;
    if (!print->radius)
        return (rf_span){nearest_input(resampling, output), 1};
    double center = center_of(print, output);
    int32_t start = RF_MAX((int32_t)(center - print->radius + 0.5), 0);
    int32_t end = RF_MIN((int32_t)(center + print->radius + 0.5), resampling.from);
    return (rf_span){start, RF_MIN(end - start, print->reach)};
}

int32_t rf_resampling_reach(rf_resampling resampling) {
    return footprint_of(resampling).reach;
}

rf_span rf_resampling_inputs(rf_resampling resampling, rf_span outputs) {
    footprint print = footprint_of(resampling);
    int32_t start = inputs_of(&print, outputs.start).start;
    return (rf_span){start, rf_span_end(inputs_of(&print, rf_span_end(outputs) - 1)) - start};
}

/* Keys' cubic, whose slope at 1 is `a`. */
static inline double cubic(double x, double a) {
    return x < 1   ? ((a + 2) * x - (a + 3)) * x * x + 1
           : x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
                   : 0;
}

static double lanczos(double x, double lobes) {
    double angle = M_PI * x;
    return x >= lobes ? 0
           : x < 1e-9 ? 1
                      : lobes * sin(angle) * sin(angle / lobes) / (angle * angle);
}

static inline double filter_at(const footprint *print, double x) {
    x = fabs(x);
    switch (print->resampling.filter) {
    case RF_BICUBIC:
        return cubic(x, -0.5);
    case RF_LANCZOS:
        return lanczos(x, 3);
    case RF_BICUBIC_ALIASED:
        return cubic(x, -0.75);
    case RF_LANCZOS_ALIASED:
        return lanczos(x, 4);
    case RF_AREA: /* How much of the input the output covers. */
        return RF_MIN(RF_MAX(print->radius - x, 0), RF_MIN(print->step, 1));
    default:
        return RF_MAX(1 - x, 0);
    }
}

/* The weight of the inputs that are missing from `x` outwards, which goes to the edge's pixel. */
static double overhang(const footprint *print, double x) {
    double total = 0;
    for (; x < print->radius; x++)
        total += filter_at(print, x);
    return total;
}

/* Rounds the running total, not each weight, so that they add up exactly however small they are
 * and flat areas keep their level. `totals` is room for one number an input. */
static inline void weigh(const footprint *print, int32_t output, rf_span inputs, double *totals,
                         int16_t *weights) {
    double unit = 1 / print->stretch, total = 0;
    double x = (inputs.start + 0.5 - center_of(print, output)) * unit;
    bool repeats_edges = FILTERS[print->resampling.filter].repeats_edges;
    if (repeats_edges)
        total = overhang(print, 1 - x);
    for (int32_t i = 0; i < inputs.length; i++, x += unit)
        totals[i] = total += filter_at(print, x);
    if (repeats_edges)
        totals[inputs.length - 1] = total += overhang(print, x);
    double gain = (1 << RF_WEIGHT_BITS) / total;
    for (int32_t i = 0, given = 0; i < inputs.length; i++) {
        int32_t due = (int32_t)(totals[i] * gain + 0.5);
        weights[i] = (int16_t)(due - given);
        given = due;
    }
}

/* What `weigh` gives for the usual filter, with a batch of outputs side by side so that the
 * compiler vectorises it. That costs less than fetching cached taps would. */
enum { MOST_BATCHED_TAPS = 6 };
static inline void weigh_bilinear_batch(const footprint *print, int32_t first,
                                        const rf_span *inputs, int32_t width, int16_t *weights) {
    double unit = 1 / print->stretch, x[RF_TAPS_BATCH], gain[RF_TAPS_BATCH];
    double lengths[RF_TAPS_BATCH], totals[MOST_BATCHED_TAPS + 1][RF_TAPS_BATCH];
    int32_t due[MOST_BATCHED_TAPS + 1][RF_TAPS_BATCH];
    for (int32_t i = 0; i < RF_TAPS_BATCH; i++) {
        x[i] = (inputs[i].start + 0.5 - center_of(print, first + i)) * unit;
        lengths[i] = inputs[i].length;
        totals[0][i] = due[0][i] = 0;
    }
    for (int32_t tap = 0; tap < width; tap++) {
        for (int32_t i = 0; i < RF_TAPS_BATCH; i++) {
            /* Past an output's length, its ceiling is 0. */
            double weight = 1 - fabs(x[i]), ceiling = lengths[i] - tap;
            weight = weight < ceiling ? weight : ceiling;
            totals[tap + 1][i] = totals[tap][i] + (weight + fabs(weight)) / 2;
            x[i] += unit;
        }
    }
    for (int32_t i = 0; i < RF_TAPS_BATCH; i++)
        gain[i] = (1 << RF_WEIGHT_BITS) / totals[width][i];
    for (int32_t tap = 1; tap <= width; tap++)
        for (int32_t i = 0; i < RF_TAPS_BATCH; i++)
            due[tap][i] = (int32_t)(totals[tap][i] * gain[i] + 0.5);
    for (int32_t i = 0; i < RF_TAPS_BATCH; i++)
        for (int32_t tap = 0; tap < width; tap++)
            weights[i * width + tap] = (int16_t)(due[tap + 1][i] - due[tap][i]);
}

/* Returns how many outputs it has weighed, which may be none. */
static int32_t weigh_in_batches(const footprint *print, int32_t first, const rf_taps *taps) {
    if (print->resampling.filter != RF_BILINEAR || taps->width > MOST_BATCHED_TAPS)
        return 0;
    int32_t done = 0;
    for (; done + RF_TAPS_BATCH <= taps->outputs; done += RF_TAPS_BATCH) {
        const rf_span *inputs = taps->inputs + done;
        int16_t *weights = taps->weights + (size_t)done * taps->width;
        if (taps->width == 2)
            weigh_bilinear_batch(print, first + done, inputs, 2, weights);
        else if (taps->width == 4)
            weigh_bilinear_batch(print, first + done, inputs, 4, weights);
        else
            weigh_bilinear_batch(print, first + done, inputs, MOST_BATCHED_TAPS, weights);
    }
    return done;
}

rf_status rf_taps_new(rf_taps *taps, rf_resampling resampling, rf_span outputs, rf_arena *scratch,
                      rf_error *error) {
    const footprint print = footprint_of(resampling);
    size_t padded = rf_round_up(outputs.length, RF_TAPS_BATCH), width = rf_round_up(print.reach, 2);
    double *totals;
    *taps = (rf_taps){
        .outputs = outputs.length, .width = (int32_t)width, .stride = (int32_t)ceil(print.step)};
    if (!(taps->inputs = rf_arena_alloc(scratch, padded * sizeof *taps->inputs)) ||
        !(taps->weights = rf_arena_alloc(scratch, padded * width * sizeof *taps->weights)) ||
        !(totals = rf_arena_alloc(scratch, width * sizeof *totals)))
        return rf_arena_failure(scratch, error);
    memset(taps->weights, 0, padded * width * sizeof *taps->weights);

    rf_span *inputs = taps->inputs;
    for (int32_t i = 0; i < outputs.length; i++)
        inputs[i] = inputs_of(&print, outputs.start + i);
    for (int32_t i = weigh_in_batches(&print, outputs.start, taps); i < outputs.length; i++) {
        if (inputs[i].length == 1)
            taps->weights[i * width] = 1 << RF_WEIGHT_BITS;
        else
            weigh(&print, outputs.start + i, inputs[i], totals, taps->weights + i * width);
    }
    for (int32_t i = 0, origin = inputs->start; i < outputs.length; i++)
        inputs[i].start -= origin;
    for (size_t i = outputs.length; i < padded; i++)
        inputs[i] = (rf_span){inputs[i - 1].start, 0};
    return RF_OK;
}
