#include "records/payloads/example.h"

#include "records/payloads/varints.h"

static bool next_map(rf_example *example) {
    rf_wire_field field;
    while (rf_next_field(&example->wire, &example->rest, &field)) {
        example->recognised |= field.tag == RF_TAG(RF_FEATURES, RF_WIRE_DELIMITED) ||
                               field.tag == RF_TAG(RF_FEATURE_LISTS, RF_WIRE_DELIMITED);
        if (field.tag == RF_TAG(example->map, RF_WIRE_DELIMITED)) {
            example->map_rest = field.body;
            return true;
        }
    }
    return false;
}

/* A key, then a value that is exactly one list. */
static inline bool read_plain_entry(rf_wire *wire, rf_entry *entry) {
    rf_message rest = entry->fields;
    rf_wire_field key, value, list;
    if (!rf_next_field(wire, &rest, &key) || key.tag != RF_TAG(RF_ENTRY_KEY, RF_WIRE_DELIMITED) ||
        !rf_next_field(wire, &rest, &value) || rest.at != rest.end ||
        value.tag != RF_TAG(RF_ENTRY_VALUE, RF_WIRE_DELIMITED))
        return false;
    /* In a feature list the value is no Feature, and failing to be one is no fault. */
    rf_wire trial = *wire;
    if (!rf_next_field(&trial, &value.body, &list) || value.body.at != value.body.end ||
        (list.tag & 7) != RF_WIRE_DELIMITED || list.tag >> 3 > RF_INT64_LIST)
        return false;
    entry->key = rf_message_bytes(key.body);
    entry->plain_kind = list.tag >> 3;
    entry->plain_list = list.body;
    return wire->state == RF_WIRE_SOUND;
}

bool rf_example_next_of_any_form(rf_example *example, rf_entry *entry) {
    rf_wire *wire = &example->wire;
    while (!rf_next_submessage(wire, &example->map_rest, RF_MAP_ENTRY, &entry->fields))
        if (!next_map(example))
            return false;
    if (read_plain_entry(wire, entry))
        return true;
    entry->plain_kind = RF_NO_KIND;
    rf_message rest = entry->fields, key = {rest.at, rest.at};
    while (rf_next_submessage(wire, &rest, RF_ENTRY_KEY, &key)) {
    }
    entry->key = rf_message_bytes(key);
    return wire->state == RF_WIRE_SOUND;
}

rf_status rf_example_verdict(const rf_example *example, rf_error *error) {
    if (example->wire.state == RF_WIRE_TOO_DEEP)
        return rf_fail(error, RF_OVER_CAP, "the protobuf is nested deeper than max_nesting=%u",
                       example->wire.max_nesting);
    if (example->wire.state == RF_WIRE_SOUND && example->recognised)
        return RF_OK;
    return rf_fail(error, RF_BAD_SCHEMA,
                   "the payload is not a tf.Example: %s; iterate over the dataset to read it as "
                   "bytes",
                   example->wire.state == RF_WIRE_SOUND ? "it has none of an Example's fields"
                                                        : "it is malformed as a protobuf");
}

static size_t list_keys(const rf_example *example, rf_example_map map, const char *heading,
                        size_t longest_message, rf_error *error) {
    rf_example again = rf_example_begin(example->payload, map, example->wire.max_nesting);
    size_t count = 0;
    for (rf_entry entry; rf_example_next(&again, &entry);) {
        if (map == RF_FEATURES && rf_entry_values(&again, &entry).kind == RF_NO_KIND)
            continue;
        if (strlen(error->message) > longest_message) {
            rf_error_append(error, " and more");
            break;
        }
        rf_error_append(error, "%s'%.*s'", count++ ? ", " : heading,
                        (int)RF_MIN(entry.key.size, 100), (const char *)entry.key.data);
    }
    return count;
}

void rf_example_list_features(const rf_example *example, rf_error *error) {
    enum { ROOM_FOR_A_KEY = 144, ROOM_FOR_LISTS = 256 };
    size_t longest = sizeof error->message - ROOM_FOR_A_KEY;
    rf_example lists =
        rf_example_begin(example->payload, RF_FEATURE_LISTS, example->wire.max_nesting);
    size_t reserved = rf_example_next(&lists, &(rf_entry){0}) ? ROOM_FOR_LISTS : 0;
    if (!list_keys(example, RF_FEATURES, "; the record has ", longest - reserved, error))
        rf_error_append(error, "; the record has no features");
    list_keys(example, RF_FEATURE_LISTS, "; its feature lists are ", longest, error);
}

/* Leaves `values` at the first list of the last kind. */
static rf_values settle_kind(rf_wire *wire, rf_message entry_rest, rf_message feature_rest) {
    rf_values values = {RF_NO_KIND};
    do {
        for (rf_wire_field field; rf_next_field(wire, &feature_rest, &field);) {
            rf_kind kind = field.tag >> 3;
            if ((field.tag & 7) == RF_WIRE_DELIMITED && kind <= RF_INT64_LIST &&
                kind != values.kind)
                values = (rf_values){kind, RF_MERGED_LISTS, field.body, feature_rest, {entry_rest}};
        }
    } while (rf_next_submessage(wire, &entry_rest, RF_ENTRY_VALUE, &feature_rest));
    return values;
}

rf_values rf_entry_merge_values(rf_example *example, const rf_entry *entry) {
    return settle_kind(&example->wire, entry->fields, (rf_message){0});
}

rf_steps rf_entry_steps(const rf_entry *entry) {
    return (rf_steps){.entry_rest = entry->fields};
}

static inline bool next_step(rf_wire *wire, rf_steps *steps, rf_values *values) {
    rf_message feature;
    while (!rf_next_submessage(wire, &steps->list_rest, RF_LIST_VALUE, &feature))
        if (!rf_next_submessage(wire, &steps->entry_rest, RF_ENTRY_VALUE, &steps->list_rest))
            return false;
    rf_message rest = feature, list;
    rf_kind kind = rest.at == rest.end ? RF_NO_KIND : *rest.at >> 3;
    if (kind != RF_NO_KIND && kind <= RF_INT64_LIST &&
        rf_take_short_submessage(&rest, kind, &list) && rest.at == rest.end)
        *values = (rf_values){.kind = kind, .list_rest = list};
    else
        *values = settle_kind(wire, (rf_message){0}, feature);
    return true;
}

bool rf_steps_next(rf_example *example, rf_steps *steps, rf_values *values) {
    return next_step(&example->wire, steps, values);
}

static bool enter_next_step(rf_wire *wire, rf_values *values) {
    for (rf_values step; next_step(wire, &values->steps, &step);)
        if (step.kind == values->kind) {
            values->list_rest = step.list_rest;
            values->feature_rest = step.feature_rest;
            return true;
        }
    return false;
}

__attribute__((noinline)) static bool next_list(rf_wire *wire, rf_values *values) {
    while (!rf_next_submessage(wire, &values->feature_rest, values->kind, &values->list_rest)) {
        if (values->form == RF_STEPS)
            return enter_next_step(wire, values);
        if (!rf_next_submessage(wire, &values->entry_rest, RF_ENTRY_VALUE, &values->feature_rest))
            return false;
    }
    return true;
}

__attribute__((always_inline)) static inline bool next_run(rf_wire *wire, rf_values *values,
                                                           rf_bytes *run) {
    static const uint32_t UNPACKED_TAGS[] = {
        [RF_FLOAT_LIST] = RF_TAG(RF_LIST_VALUE, RF_WIRE_32_BITS),
        [RF_INT64_LIST] = RF_TAG(RF_LIST_VALUE, RF_WIRE_VARINT),
    };
    do {
        for (rf_wire_field field; rf_next_field(wire, &values->list_rest, &field);) {
            if (field.tag != RF_TAG(RF_LIST_VALUE, RF_WIRE_DELIMITED) &&
                field.tag != UNPACKED_TAGS[values->kind])
                continue;
            *run = rf_message_bytes(field.body);
            bool ends_mid_number = values->kind == RF_FLOAT_LIST ? run->size % 4
                                   : values->kind == RF_INT64_LIST
                                       ? run->size && field.body.end[-1] >= 0x80
                                       : false;
            if (ends_mid_number)
                wire->state = RF_WIRE_MALFORMED;
            return !ends_mid_number;
        }
    } while (values->form > RF_BARE_RUN && next_list(wire, values));
    if (values->form != RF_BARE_RUN)
        return false;
    *run = rf_message_bytes(values->feature_rest);
    values->form = RF_ONE_LIST;
    return true;
}

bool rf_values_next(rf_example *example, rf_values *values, rf_bytes *run) {
    return next_run(&example->wire, values, run);
}

/* Some datasets store each pixel as a string of its own. Takes as many such as come next. */
static size_t take_one_byte_strings(rf_message *list, uint8_t *into, size_t capacity) {
    const uint8_t *at = list->at;
    size_t count = 0, most = RF_MIN((size_t)(list->end - at) / 3, capacity);
    for (; count < most && at[0] == RF_TAG(RF_LIST_VALUE, RF_WIRE_DELIMITED) && at[1] == 1;
         count++) {
        if (into)
            into[count] = at[2];
        at += 3;
    }
    list->at = at;
    return count;
}

rf_tally rf_values_tally(rf_example *example, const rf_values *start) {
    rf_values values = *start;
    rf_tally tally = {0};
    for (rf_bytes run; next_run(&example->wire, &values, &run);) {
        if (values.kind == RF_BYTES_LIST) {
            size_t more = take_one_byte_strings(&values.list_rest, NULL, SIZE_MAX);
            tally.count += 1 + more;
            tally.string_bytes += run.size + more;
        } else if (values.kind == RF_FLOAT_LIST) {
            tally.count += run.size / 4;
        } else {
            for (size_t i = 0; i < run.size; i++)
                tally.count += run.data[i] < 0x80;
        }
    }
    return tally;
}

size_t rf_values_to_int64(rf_example *example, const rf_values *start, int64_t *into,
                          size_t capacity) {
    rf_values values = *start;
    const uint8_t *payload_end = example->payload.data + example->payload.size;
    size_t count = 0;
    for (rf_bytes run; next_run(&example->wire, &values, &run);) {
        rf_message rest = {run.data, run.data + run.size};
        if (count < capacity)
            count += rf_decode_varints(&rest, payload_end, into + count, capacity - count);
        for (uint64_t surplus; rest.at < rest.end; count++)
            if (!rf_read_varint(&rest, &surplus)) {
                example->wire.state = RF_WIRE_MALFORMED;
                return count;
            }
    }
    return count;
}

size_t rf_values_join(rf_example *example, const rf_values *start, uint8_t *into, size_t capacity) {
    rf_values values = *start;
    size_t size = 0;
    for (rf_bytes run; next_run(&example->wire, &values, &run);) {
        if (run.size && size + run.size <= capacity)
            memcpy(into + size, run.data, run.size);
        size += run.size;
        if (values.kind == RF_BYTES_LIST && size < capacity)
            size += take_one_byte_strings(&values.list_rest, into + size, capacity - size);
    }
    return size;
}

size_t rf_values_to_float32(rf_example *example, const rf_values *values, void *into,
                            size_t capacity) {
    return rf_values_join(example, values, into, 4 * capacity) / 4;
}

const char *rf_kind_name(rf_kind kind) {
    static const char *const NAMES[] = {"nothing", "bytes", "float32", "int64"};
    return NAMES[kind];
}
