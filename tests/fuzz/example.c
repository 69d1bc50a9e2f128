/* The protobuf walk, tf.Example, SequenceExample, MXNet's image header, index text, and every kind
 * of column. Each output is a block of its exact size, so that AddressSanitizer sees any write past
 * it. */
#include "pipeline/sample.h"
#include "records/index_text.h"
#include "require.h"

enum { MAX_NESTING = 4 };

static void check_values(rf_example *example, rf_values values) {
    rf_tally tally = rf_values_tally(example, &values);
    size_t size = values.kind == RF_BYTES_LIST   ? tally.string_bytes
                  : values.kind == RF_FLOAT_LIST ? tally.count * sizeof(float)
                                                 : tally.count * sizeof(int64_t);
    void *items = malloc(size);
    size_t found = values.kind == RF_INT64_LIST
                       ? rf_values_to_int64(example, &values, items, tally.count) * sizeof(int64_t)
                       : rf_values_join(example, &values, items, size);
    REQUIRE(found == size || example->wire.state != RF_WIRE_SOUND);
    free(items);
}

static void walk(rf_bytes payload, rf_example_map map) {
    rf_example example = rf_example_begin(payload, map, MAX_NESTING);
    for (rf_entry entry; rf_example_next(&example, &entry);) {
        rf_steps steps = rf_entry_steps(&entry);
        if (map == RF_FEATURES)
            check_values(&example, rf_entry_values(&example, &entry));
        else
            for (rf_values values; rf_steps_next(&example, &steps, &values);)
                check_values(&example, values);
    }
}

static void fill_row(rf_bytes payload, unsigned shape, unsigned labelling) {
    static const rf_bytes KEYS[] = {{(const uint8_t *)"a", 1}, {(const uint8_t *)"label", 5}};
    rf_column column = {
        .type = shape & 3,
        .item_size = (shape & 3) == RF_FLOATS ? 4 << (shape >> 2 & 1) : 1 << (shape >> 2 & 3),
        .least = -128,
        .most = 127,
        .ragged = shape >> 4 & 1,
        .count = 1 + (shape >> 5),
    };
    rf_recipe recipe = {
        .content = labelling & 16 ? RF_IMAGE_RECORD : RF_EXAMPLE,
        .max_nesting = MAX_NESTING,
        .keys = KEYS,
        .key_count = 2,
        .labels = {1, labelling & 3, labelling & 4, labelling & 8, -100, 1000, -100},
        .columns = &column,
        .column_count = 1,
    };
    uint8_t *outputs[RF_FIRST_COLUMN + 1];
    for (size_t i = 0; i <= RF_FIRST_COLUMN; i++)
        outputs[i] = malloc(rf_recipe_row_bytes(&recipe, i));
    static rf_batch batch = {.lock = PTHREAD_MUTEX_INITIALIZER};
    static rf_entry entries[2];
    static rf_sampler sampler = {.entries = entries};
    batch.outputs = outputs;
    sampler.recipe = &recipe;
    rf_error error;
    rf_status status = rf_sampler_fill(&sampler, payload, 0, &(rf_row){.batch = &batch}, &error);
    REQUIRE(status == RF_OK || rf_is_bad_sample(status));
    rf_batch_clear(&batch);
    for (size_t i = 0; i <= RF_FIRST_COLUMN; i++)
        free(outputs[i]);
}

static void read_as_index(rf_bytes text, unsigned column) {
    uint64_t *numbers = malloc((text.size + 1) / 2 * sizeof *numbers);
    size_t count;
    rf_error error;
    rf_index_column(text, column, numbers, &count, &error);
    free(numbers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2)
        return 0;
    rf_bytes payload = {data + 2, size - 2};
    walk(payload, RF_FEATURES);
    walk(payload, RF_FEATURE_LISTS);
    read_as_index(payload, data[0] & 1);
    fill_row(payload, data[0], data[1]);
    return 0;
}
