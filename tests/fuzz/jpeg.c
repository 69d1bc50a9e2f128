/* Our JPEG decoder against libjpeg-turbo: the same pixels or the same error, for any input.
 * An input is a JPEG file. Its length chooses the crop, the mode, the kernels, and whether to
 * verify. It is decoded with two crops, so that the second jumps to the first one's seek points. */
#include <stdlib.h>

#include "../c/progressive_files.h"
#include "core/cpu.h"
#include "core/random.h"
#include "image/codecs/jpeg/huffman.h"
#include "image/codecs/jpeg/jpeg.h"
#include "image/codecs/jpeg/libjpeg.h"
#include "steps.h"

enum { MAX_PIXELS = 1 << 16, MOST_MCU_ROWS = MAX_PIXELS / 8 };

typedef struct {
    rf_status status;
    rf_error error;
    const char *suspicion;
    size_t size;
    uint8_t pixels[MAX_PIXELS * RF_PIXEL_BYTES];
} outcome;

static void render(rf_jpeg_choice choice, const rf_plan *plan, rf_bytes file, uint64_t key,
                   rf_seek_point *seek_points, bool only_check, outcome *out) {
    static rf_decoder *decoder;
    static rf_arena scratch;
    if (!decoder && !(decoder = rf_decoder_new()))
        abort();
    rf_jpeg_choose(choice);
    rf_size size = {0};
    out->status = rf_render_begin(decoder, plan, file, key, &scratch, &size, &out->error);
    rf_render_lend_seek_points(decoder, seek_points);
    out->suspicion = NULL;
    if (out->status == RF_OK)
        out->status = only_check ? rf_render_check(decoder, &out->suspicion, &out->error)
                                 : rf_render_finish(decoder, out->pixels, &out->error);
    out->size = only_check ? 0 : (size_t)rf_area(size) * rf_pixel_bytes(plan, (rf_pixel_type){0});
    rf_arena_reset(&scratch);
}

static rf_span span_within(int32_t length, rf_random *random) {
    int32_t start = (int32_t)rf_random_below(random, length);
    return (rf_span){start, 1 + (int32_t)rf_random_below(random, length - start)};
}

/* A plan reduces only pictures that are too large to fuzz, so this asks the codec itself.
 * libjpeg-turbo has no part in that, so the plain kernels are the judge. */
static rf_status decode_reduced(rf_image_source *source, rf_random random, outcome *out) {
    RF_TRY(rf_image_source_open(source, &out->error));
    rf_jpeg_frame frame;
    if (source->codec != &rf_jpeg_codec || rf_area(source->size) > MAX_PIXELS ||
        source->size.width < RF_LEAST_REDUCED_WIDTH ||
        !rf_libjpeg_describe(source->libjpeg, &frame))
        return RF_OK;
    source->most_bits = SIZE_MAX;
    source->halvings = 1 + (int32_t)rf_random_below(&random, RF_MOST_HALVINGS);
    source->rect.x = span_within(rf_reduced(source->size.width, source->halvings), &random);
    source->rect.y = span_within(rf_reduced(source->size.height, source->halvings), &random);
    rf_image image;
    RF_TRY(rf_jpeg_codec.start(source, 1, &image, &out->error));
    size_t row_bytes = (size_t)image.size.width * RF_PIXEL_BYTES;
    for (int32_t y = 0; y < image.size.height; y++, out->size += row_bytes) {
        RF_TRY(rf_image_await(&image, y + 1, &out->error));
        memcpy(out->pixels + out->size, rf_image_row(&image, y), row_bytes);
    }
    return RF_OK;
}

static void render_reduced(unsigned features, const rf_plan *plan, rf_bytes file, outcome *out) {
    static rf_libjpeg *libjpeg;
    static rf_huffman_tables huffman;
    static rf_arena scratch;
    if (!libjpeg && !(libjpeg = rf_libjpeg_new()))
        abort();
    rf_jpeg_choose(RF_JPEG_FASTEST);
    rf_cpu_allow(features);
    rf_image_source source = {file,
                              &scratch,
                              libjpeg,
                              &huffman,

                              .gray = plan->decode_gray,
                              .lenient = plan->lenient,
                              .max_scans = plan->max_scans};
    out->size = 0;
    out->suspicion = NULL;
    out->status = decode_reduced(&source, (rf_random){file.size}, out);
    rf_arena_reset(&scratch);
}

static bool agree(const outcome *a, const outcome *b) {
    if (a->status != b->status || a->suspicion != b->suspicion)
        return false;
    return a->status == RF_OK ? memcmp(a->pixels, b->pixels, a->size) == 0
                              : strcmp(a->error.message, b->error.message) == 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* Changing bytes seldom gives another valid scan script, so some inputs are written afresh. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    draws = (rf_random){seed};
    size_t written =
        below(50) ? 0 : write_progressive_file((rf_size){1 + below(48), 1 + below(48)}, data, room);
    return written ? written : LLVMFuzzerMutate(data, size, room);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rf_random random = {size};
    rf_size crop;
    crop.width = 1 + (int32_t)rf_random_below(&random, 40);
    crop.height = 1 + (int32_t)rf_random_below(&random, 40);
    rf_plan plan = {.max_pixels = MAX_PIXELS, .max_scans = RF_MOST_SCANS};
    plan.steps = new_steps((int32_t)rf_random_below(&random, 2));
    if (plan.steps.count)
        init_random_crop(plan.steps.items, crop, (rf_margins){0}, RF_PAD_CONSTANT);
    plan.format.channels = (rf_channels){rf_random_below(&random, 4) ? 4 : 1, {0, 1, 2, 3}};
    plan.decode_gray = plan.format.channels.count == 1;
    plan.lenient = !rf_random_below(&random, 4);
    bool plain = !rf_random_below(&random, 8);
    unsigned features = plain ? 0 : rf_random_below(&random, 4) ? ~0u : RF_CPU_AVX2;
    bool only_check = !rf_random_below(&random, 8);

    static outcome expected, found;
    static rf_seek_point seek_points[MOST_MCU_ROWS];
    memset((void *)seek_points, 0, sizeof seek_points);
    rf_bytes file = {data, size};
    for (uint64_t key = size; key < size + 2; key++) {
        render(RF_JPEG_LIBJPEG, &plan, file, key, NULL, only_check, &expected);
        rf_cpu_allow(features);
        render(plain ? RF_JPEG_OWN : RF_JPEG_FASTEST, &plan, file, key, seek_points, only_check,
               &found);
        rf_cpu_allow(~0u);
        bool gave_up = plain && found.status != RF_OK;
        if (!gave_up && !agree(&expected, &found))
            abort();
    }

    if (!rf_random_below(&random, 4)) {
        render_reduced(0, &plan, file, &expected);
        render_reduced(~0u, &plan, file, &found);
        if (!agree(&expected, &found))
            abort();
    }

    /* Two files with one CRC would share seek points. That may spoil pixels, and nothing else. */
    for (size_t i = 0; i < 8; i++)
        seek_points[i] ^= UINT64_C(1) << rf_random_below(&random, 64);
    render(RF_JPEG_FASTEST, &plan, file, size, seek_points, false, &found);
    rf_step_list_free(&plan.steps);
    return 0;
}
