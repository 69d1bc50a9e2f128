/* tf.Example as a payload. A field's keys name its features. */
#include "pipeline/fields/field.h"
#include "pipeline/payloads/stored_boxes.h"
#include "records/payloads/feature_list.h"

/* Notes the entry of each of the recipe's keys. Absent ones are left empty, so of no kind. */
__attribute__((always_inline)) static inline void find_entries(rf_payload *payload, rf_bytes bytes,
                                                               rf_example_map map) {
    const rf_recipe *recipe = payload->recipe;
    payload->example = rf_example_begin(bytes, map, recipe->max_nesting);
    const rf_bytes *keys = recipe->keys;
    size_t key_count = recipe->key_count;
    memset(payload->entries, 0, key_count * sizeof(rf_entry));
    for (rf_entry entry; rf_example_next(&payload->example, &entry);) {
        for (size_t low = 0, high = key_count; low < high;) {
            size_t middle = (low + high) / 2;
            rf_bytes key = keys[middle];
            int order = entry.key.size == key.size  ? memcmp(entry.key.data, key.data, key.size)
                        : entry.key.size < key.size ? -1
                                                    : 1;
            if (order == 0) {
                payload->entries[middle] = entry;
                break;
            }
            if (order < 0)
                high = middle;
            else
                low = middle + 1;
        }
    }
}

static rf_status open_example(rf_payload *payload, rf_bytes bytes, rf_error *error RF_UNUSED) {
    payload->lists = NULL;
    find_entries(payload, bytes, RF_FEATURES);
    return RF_OK;
}

static rf_status find_lists(rf_payload *payload, rf_error *error) {
    payload->lists =
        rf_arena_alloc(payload->scratch, payload->recipe->key_count * sizeof(rf_entry));
    if (!payload->lists)
        return rf_arena_failure(payload->scratch, error);
    rf_payload lists = {.recipe = payload->recipe, .entries = payload->lists};
    find_entries(&lists, payload->example.payload, RF_FEATURE_LISTS);
    if (payload->example.wire.state == RF_WIRE_SOUND)
        payload->example.wire.state = lists.example.wire.state;
    return RF_OK;
}

static inline rf_values values_of(rf_payload *payload, const rf_field *field) {
    return rf_entry_values(&payload->example, &payload->entries[field->keys[0]]);
}

/* Completes a message about a field's feature, which so far has only its predicate. */
static rf_status blame_feature(const rf_payload *payload, const rf_field *field, rf_error *error) {
    rf_bytes name = payload->recipe->keys[field->keys[0]];
    rf_error predicate = *error;
    rf_fail(error, RF_BAD_SCHEMA, "the feature '%.*s' %s", (int)name.size, (const char *)name.data,
            predicate.message);
    rf_example_list_features(&payload->example, error);
    return RF_BAD_SCHEMA;
}

/* 0 unless the feature is one integer. */
static int64_t integer_of(rf_payload *payload, size_t key) {
    rf_values values = rf_entry_values(&payload->example, &payload->entries[key]);
    int64_t value;
    return values.kind == RF_INT64_LIST &&
                   rf_values_to_int64(&payload->example, &values, &value, 1) == 1
               ? value
               : 0;
}

static rf_status locate_image(rf_payload *payload, const rf_field *field, rf_located *located,
                              rf_error *error) {
    rf_example *example = &payload->example;
    rf_values values = values_of(payload, field);
    if (field->has_shape_keys)
        located->raw_shape = (rf_raw_shape){integer_of(payload, field->keys[RF_HEIGHT_KEY]),
                                            integer_of(payload, field->keys[RF_WIDTH_KEY]),
                                            integer_of(payload, field->keys[RF_CHANNELS_KEY])};
    size_t count = values.kind == RF_BYTES_LIST ? rf_values_tally(example, &values).count : 0;
    if (count == 1 && rf_values_next(example, &values, &located->image))
        return RF_OK;
    if (values.kind == RF_NO_KIND)
        rf_fail(error, RF_BAD_SCHEMA, "is missing; image_key= names another");
    else
        rf_fail(error, RF_BAD_SCHEMA,
                "holds %zu %s values, not one encoded image; ExampleLoader reads those",
                rf_values_tally(example, &values).count, rf_kind_name(values.kind));
    return blame_feature(payload, field, error);
}

static rf_status locate_labels(rf_payload *payload, const rf_field *field, rf_located *located,
                               rf_error *error) {
    rf_example *example = &payload->example;
    rf_values values = values_of(payload, field);
    if (values.kind == RF_BYTES_LIST || (values.kind == RF_NO_KIND && !field->any_count)) {
        rf_fail(error, RF_BAD_SCHEMA, "%s; label_key= names another",
                values.kind == RF_NO_KIND ? "is missing" : "holds bytes, not a label");
        return blame_feature(payload, field, error);
    }
    size_t room = field->count ? field->count : rf_values_tally(example, &values).count;
    void *numbers = rf_arena_alloc(payload->scratch, RF_MAX(room, 1) * sizeof(int64_t));
    if (!numbers)
        return rf_arena_failure(payload->scratch, error);
    size_t count = values.kind == RF_INT64_LIST
                       ? rf_values_to_int64(example, &values, numbers, room)
                       : rf_values_to_float32(example, &values, numbers, room);
    located->labels = (rf_numbers){values.kind, numbers, count};
    return RF_OK;
}

static rf_status locate_boxes(rf_payload *payload, const rf_field *field, rf_located *located,
                              rf_error *error) {
    return rf_boxes_from_example(payload, field, &located->boxes, error);
}

__attribute__((noinline)) static rf_status locate_list(rf_payload *payload, const rf_field *field,
                                                       rf_values *values, rf_error *error) {
    if (!payload->lists)
        RF_TRY(find_lists(payload, error));
    const rf_entry *list = &payload->lists[field->keys[0]];
    if (list->fields.at && rf_feature_list_values(&payload->example, list, values, error) != RF_OK)
        return blame_feature(payload, field, error);
    return RF_OK;
}

/* A column with a default looks only in the context, as it did before feature lists were read. */
__attribute__((noinline)) static rf_status
locate_any_feature(rf_payload *payload, const rf_field *field, rf_values *values, rf_error *error) {
    if (payload->entries[field->keys[0]].fields.at)
        *values = values_of(payload, field);
    else
        *values = (rf_values){.kind = RF_NO_KIND};
    if (values->kind != RF_NO_KIND || field->default_row.data)
        return RF_OK;
    return locate_list(payload, field, values, error);
}

/* The rare case is kept apart, and the usual one is written in place: this runs for every column
 * of every record. */
static rf_status locate_feature(rf_payload *payload, const rf_field *field, rf_located *located,
                                rf_error *error) {
    const rf_entry *entry = &payload->entries[field->keys[0]];
    rf_values *values = &located->feature;
    if (entry->plain_kind == RF_NO_KIND)
        return locate_any_feature(payload, field, values, error);
    values->kind = entry->plain_kind;
    values->form = RF_ONE_LIST;
    values->list_rest = entry->plain_list;
    return RF_OK;
}

static void explain(const rf_payload *payload, const rf_field *field, rf_error *error) {
    if (field->kind->needs == RF_NEEDS_FEATURE && error->status == RF_BAD_SCHEMA)
        blame_feature(payload, field, error);
}

static rf_status verdict(const rf_payload *payload, rf_error *error) {
    return rf_example_verdict(&payload->example, error);
}

const rf_payload_kind rf_example_payload = {
    .name = "example",
    .open = open_example,
    .locate = {[RF_NEEDS_IMAGE] = locate_image,
               [RF_NEEDS_LABELS] = locate_labels,
               [RF_NEEDS_BOXES] = locate_boxes,
               [RF_NEEDS_FEATURE] = locate_feature},
    .explain = explain,
    .verdict = verdict,
};
