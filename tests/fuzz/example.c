/* The protobuf walk, tf.Example, SequenceExample, MXNet's image header, index text, boxes, and
 * every field that decodes nothing. Each output is a block of its exact size, so that
 * AddressSanitizer sees any write past it. */
#include "pipeline/fields/field.h"
#include "pipeline/payloads/stored_boxes.h"
#include "records/containers/index_text.h"
#include "records/payloads/feature_list.h"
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

/* A feature list taken as one feature must have just what its steps have. */
static void check_list(rf_example *example, const rf_entry *entry) {
    rf_steps steps = rf_entry_steps(entry);
    rf_tally total = {0};
    rf_values values;
    while (rf_steps_next(example, &steps, &values)) {
        check_values(example, values);
        rf_tally step = rf_values_tally(example, &values);
        total.count += step.count;
        total.string_bytes += step.string_bytes;
    }
    if (rf_feature_list_values(example, entry, &values, &(rf_error){0}) != RF_OK)
        return;
    check_values(example, values);
    rf_tally whole = rf_values_tally(example, &values);
    REQUIRE((whole.count == total.count && whole.string_bytes == total.string_bytes) ||
            example->wire.state != RF_WIRE_SOUND);
}

static void walk(rf_bytes payload, rf_example_map map) {
    rf_example example = rf_example_begin(payload, map, MAX_NESTING), before = example;
    for (rf_entry entry, twin; rf_example_next(&example, &entry); before = example) {
        REQUIRE(rf_example_next_of_any_form(&before, &twin));
        REQUIRE(twin.key.data == entry.key.data && twin.key.size == entry.key.size &&
                twin.fields.end == entry.fields.end && twin.plain_kind == entry.plain_kind);
        if (map == RF_FEATURES)
            check_values(&example, rf_entry_values(&example, &entry));
        else
            check_list(&example, &entry);
    }
}

static void fill_row(rf_bytes payload, unsigned shape, unsigned labelling) {
    static const rf_bytes KEYS[] = {
        {(const uint8_t *)"a", 1}, {(const uint8_t *)"label", 5}, {(const uint8_t *)"second", 6}};
    bool example = !(labelling & 16);
    rf_field fields[4];
    size_t count = 0;
    if (labelling & 64)
        fields[count++] = (rf_field){.kind = &rf_stored_image_field};
    fields[count++] = (rf_field){
        .kind = &rf_labels_field,
        .keys = {1},
        .type = labelling & 8 ? RF_FLOATS : RF_INTEGERS,
        .count = 1 + (labelling & 3),
        .any_count = labelling & 4,
        .least = -100,
        .most = 1000,
        .fill = -100,
    };
    size_t side = labelling & 128 ? 0 : 2; /* Sides that share a key are TFDS's boxes. */
    if (labelling & 32)
        fields[count++] = (rf_field){.kind = &rf_stored_boxes_field,
                                     .keys = {[RF_BOX_TOP] = side, [RF_BOX_CLASS] = 1}};
    fields[count++] = (rf_field){
        .kind = example ? &rf_column_field : &rf_id_field,
        .type = shape & 3,
        .item_size = (shape & 3) == RF_FLOATS ? 4 << (shape >> 2 & 1) : 1 << (shape >> 2 & 3),
        .count = 1 + (shape >> 5),
        .step_items = shape >> 4 & 1 ? 1 + (shape >> 5) : 1,
        .any_count = shape >> 4 & 1,
        .least = -128,
        .most = 127,
    };
    rf_recipe recipe = {
        .payload = example ? &rf_example_payload : &rf_image_record_payload,
        .max_nesting = MAX_NESTING,
        .keys = KEYS,
        .key_count = 3,
        .fields = fields,
        .field_count = count,
    };
    rf_error error;
    REQUIRE(rf_recipe_prepare(&recipe, &error) == RF_OK);
    uint8_t *outputs[recipe.output_count];
    for (size_t i = 0; i < recipe.output_count; i++)
        outputs[i] = malloc(recipe.outputs[i].row_bytes);

    /* These are static so that their arenas are not mapped anew for each input. */
    static rf_batch batch = {.lock = PTHREAD_MUTEX_INITIALIZER};
    static rf_entry entries[3];
    static rf_field_state states[4];
    static rf_row_builder builder = {.states = states,
                                     .payload = {.scratch = &builder.scratch, .entries = entries}};
    batch.outputs = outputs;
    builder.recipe = builder.payload.recipe = &recipe;
    rf_status status =
        rf_row_builder_fill(&builder, payload, 0, 0, &(rf_row){.batch = &batch}, &error);
    REQUIRE(status == RF_OK || rf_is_bad_sample(status));
    rf_batch_clear(&batch);
    for (size_t i = 0; i < recipe.output_count; i++)
        free(outputs[i]);
    rf_recipe_release(&recipe);
}

static void read_as_detection_label(rf_bytes labels) {
    static rf_arena scratch;
    rf_boxes boxes;
    rf_error error;
    rf_status status = rf_boxes_from_label(labels, &scratch, &boxes, &error);
    REQUIRE(status == RF_OK || rf_is_bad_sample(status));
    if (status == RF_OK) {
        rf_op ops[2];
        rf_op_list list = {.ops = ops, .capacity = 2, .size = {64, 48}};
        rf_op *warp = rf_add_op(&list, &rf_warp_op, list.size);
        warp->warp.x = (rf_linear){0.8, 0.6, -8};
        warp->warp.y = (rf_linear){-0.6, 0.8, 24};
        rf_add_crop(&list, 20, -5, (rf_size){32, 32});
        rf_boxes_follow(&boxes, &list);
        for (const rf_box *box = boxes.items; box < boxes.items + boxes.count; box++) {
            REQUIRE(0 <= box->left && box->left < box->right && box->right <= 32);
            REQUIRE(0 <= box->top && box->top < box->bottom && box->bottom <= 32);
        }
    }
    rf_arena_reset(&scratch);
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
    read_as_detection_label(payload);
    fill_row(payload, data[0], data[1]);
    return 0;
}
