/* Telling formats apart, the JPEG marker walk, EXIF, the glue around each library, and the pixel
 * ops at whatever size a header claims. */
#include "steps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2)
        return 0;
    unsigned options = data[0];
    rf_step_list steps = new_steps(3);
    init_resized_crop(&steps.items[0], (rf_size){19, 24}, data[1] % 3);
    init_random_flip(&steps.items[1]);
    init_random_crop(&steps.items[2], (rf_size){21, 17}, (rf_margins){3, 1, 4, 1}, data[1] % 4);
    unsigned first = options & 3;
    rf_plan plan = {
        .max_pixels = 1 << 16,
        .max_scans = 20,
        .decode_gray = options & 8,
        .exif_orientation = options & 4,
        .steps = {steps.items + first, 3 - first},
        .format = {.channels = {options & 8 ? 1 : 3, {0, 1, 2}},
                   .planar = options & 16,
                   .floats = options & 32,
                   .std = {1, 1, 1, 1}},
    };
    static rf_decoder *decoder;
    if (!decoder)
        decoder = rf_decoder_new();
    rf_budget budget = {.limit = options >> 6 == 3 ? 128 << 10 : 64 << 20};
    rf_arena scratch = {.budget = &budget};
    rf_size output;
    rf_error error;
    rf_bytes encoded = {data + 2, size - 2};
    if (rf_render_begin(decoder, &plan, encoded, data[1], &scratch, &output, &error) == RF_OK) {
        void *pixels = malloc(rf_area(output) * rf_pixel_bytes(&plan, (rf_pixel_type){0}));
        rf_render_finish(decoder, pixels, &error);
        free(pixels);
    }
    rf_arena_reset(&scratch);
    const char *suspicion;
    if (rf_render_begin(decoder, &plan, encoded, data[1], &scratch, &output, &error) == RF_OK)
        rf_render_check(decoder, &suspicion, &error);
    rf_arena_release(&scratch);
    rf_step_list_free(&steps);
    REQUIRE(budget.used == 0);
    return 0;
}
