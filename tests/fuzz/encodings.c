/* zlib streams and tensors, by themselves and as an encoded column. Each output is a block of its
 * exact size, so that AddressSanitizer sees any write past it. */
#include <zlib.h>

#include "pipeline/fields/field.h"
#include "require.h"

enum { MAX_NESTING = 4, MOST_BYTES = 400 << 10 };

static const struct {
    const char *name;
    size_t item_size;
} TYPES[] = {{"bytes", 0},   {"bool", 1},   {"uint8", 1},   {"int16", 2},
             {"float16", 2}, {"uint32", 4}, {"float32", 4}, {"float64", 8}};

static const struct {
    size_t rank, count, step_items;
    int64_t sides[2];
} SHAPES[] = {{0, 1, 1, {0}}, {1, 1, 1, {-1}}, {2, 3, 3, {-1, 3}}, {2, 6, 3, {2, 3}}};

static rf_status decode(const rf_encoding *encoding, rf_array_form form, rf_bytes string,
                        size_t room, rf_decoding *decoding) {
    static rf_arena scratch;
    rf_arena_reset(&scratch);
    *decoding = (rf_decoding){form, MAX_NESTING, &scratch, malloc(room), room, .most = MOST_BYTES};
    rf_error error;
    rf_status status = encoding->decode(decoding, string, &error);
    REQUIRE(status == RF_OK || rf_is_bad_sample(status));
    return status;
}

static void require_like_zlib(rf_bytes string, const rf_decoding *ours) {
    static uint8_t output[MOST_BYTES];
    uLongf size = sizeof output;
    uLong taken = string.size;
    bool sound = uncompress2(output, &size, string.data, &taken) == Z_OK && taken == string.size;
    REQUIRE(sound == (ours != NULL));
    REQUIRE(!ours || (size == ours->size && memcmp(output, ours->into, size) == 0));
}

static void require_whole_strings(const rf_decoding *decoding) {
    size_t at = 0;
    for (size_t i = 0; i < decoding->string_count; i++)
        at += sizeof(size_t) + rf_load_u64(decoding->into + at);
    REQUIRE(at == decoding->size);
}

/* The room must change neither the verdict nor the size. */
static void decode_alone(const rf_encoding *encoding, rf_array_form form, rf_bytes string) {
    rf_decoding measured, cramped, whole = {0};
    bool sound = decode(encoding, form, string, 0, &measured) == RF_OK;
    sound = sound && measured.size <= MOST_BYTES;
    if (sound) {
        REQUIRE(decode(encoding, form, string, measured.size / 2, &cramped) == RF_OK);
        REQUIRE(decode(encoding, form, string, measured.size, &whole) == RF_OK);
        REQUIRE(cramped.size == measured.size && whole.size == measured.size);
        free(cramped.into);
        if (!form.item_size)
            require_whole_strings(&whole);
    }
    if (encoding == &rf_zlib_encoding && form.item_size)
        require_like_zlib(string, sound ? &whole : NULL);
    free(measured.into);
    free(whole.into);
}

static void fill_row(rf_field column, rf_bytes payload) {
    static const rf_bytes KEY = {(const uint8_t *)"a", 1};
    rf_recipe recipe = {
        .payload = &rf_example_payload,
        .max_nesting = MAX_NESTING,
        .max_record_bytes = MOST_BYTES,
        .keys = &KEY,
        .key_count = 1,
        .fields = &column,
        .field_count = 1,
    };
    rf_error error;
    REQUIRE(rf_recipe_prepare(&recipe, &error) == RF_OK);
    uint8_t *output = malloc(recipe.outputs->row_bytes);

    /* These are static so that their arenas are not mapped anew for each input. */
    static rf_batch batch = {.lock = PTHREAD_MUTEX_INITIALIZER};
    static rf_entry entry;
    static rf_field_state state;
    static rf_row_builder builder = {.states = &state,
                                     .payload = {.scratch = &builder.scratch, .entries = &entry}};
    batch.outputs = &output;
    builder.recipe = builder.payload.recipe = &recipe;
    rf_status status =
        rf_row_builder_fill(&builder, payload, 0, 0, &(rf_row){.batch = &batch}, &error);
    REQUIRE(status == RF_OK || rf_is_bad_sample(status));
    rf_batch_clear(&batch);
    free(output);
    rf_recipe_release(&recipe);
}

/* The first byte has 3 bits of type, 2 of shape, 1 of encoding, and 2 of what to decode it with. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 1)
        return 0;
    rf_bytes input = {data + 1, size - 1};
    unsigned type = data[0] & 7, shape = data[0] >> 3 & 3;
    const rf_encoding *encoding = data[0] & 32 ? &rf_tensor_encoding : &rf_zlib_encoding;
    rf_bytes sides = {(const uint8_t *)SHAPES[shape].sides, SHAPES[shape].rank * sizeof(int64_t)};
    rf_array_form form = {TYPES[type].name, TYPES[type].item_size, sides};
    if (!(data[0] & 64)) {
        decode_alone(encoding, form, input);
        return 0;
    }
    rf_field column = {
        .kind = data[0] & 128 ? &rf_decoded_size_field : &rf_encoded_column_field,
        .type = form.item_size ? RF_RAW : RF_STRINGS,
        .item_size = form.item_size ? form.item_size : sizeof(void *),
        .count = SHAPES[shape].count,
        .step_items = SHAPES[shape].step_items,
        .any_count = SHAPES[shape].sides[0] < 0,
        .encoding = encoding,
        .dtype = form.dtype,
        .sides = sides,
    };
    fill_row(column, input);
    return 0;
}
