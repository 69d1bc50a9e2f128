/* tf.Example and tf.SequenceExample, read in place by protobuf's rules: a message that comes twice
 * is merged, lists are joined, the last kind of a feature wins, and unknown fields are skipped.
 *
 * A fault only ends the walk at hand. rf_example_verdict says afterwards whether there was one. */
#pragma once

#include "core/status.h"
#include "records/payloads/protobuf.h"

/* The values are the field numbers in Feature. */
typedef enum { RF_NO_KIND, RF_BYTES_LIST, RF_FLOAT_LIST, RF_INT64_LIST } rf_kind;

/* The values are the field numbers in SequenceExample. */
typedef enum { RF_FEATURES = 1, RF_FEATURE_LISTS = 2 } rf_example_map;

/* Field numbers in a map, in one of its entries, and in a list. */
enum { RF_MAP_ENTRY = 1, RF_ENTRY_KEY = 1, RF_ENTRY_VALUE = 2, RF_LIST_VALUE = 1 };

typedef struct {
    rf_wire wire;
    rf_bytes payload;
    rf_example_map map;
    rf_message rest, map_rest;
    bool recognised; /* A field was met that an Example can have. */
} rf_example;

/* A key and its value. If a key comes twice, the later entry replaces the earlier. */
typedef struct {
    rf_bytes key;
    rf_message fields;
    /* If the value is just one list, as every writer makes it: its kind and its body. */
    rf_kind plain_kind;
    rf_message plain_list;
} rf_entry;

/* The Features in one entry of RF_FEATURE_LISTS. */
typedef struct {
    rf_message entry_rest, list_rest;
} rf_steps;

/* Where values lie. Each form uses more of the members of rf_values than the one before.
 * RF_BARE_RUN is for other payloads: `feature_rest` is one string, or one run of packed numbers. */
typedef enum { RF_ONE_LIST, RF_BARE_RUN, RF_MERGED_LISTS, RF_STEPS } rf_values_form;

/* The values of one Feature, or of all a feature list's steps (see feature_list.h), as a walk that
 * can be copied to start again. */
typedef struct {
    rf_kind kind;
    rf_values_form form;
    rf_message list_rest, feature_rest;
    union {
        rf_message entry_rest; /* RF_MERGED_LISTS */
        rf_steps steps;        /* RF_STEPS */
    };
} rf_values;

static inline rf_values rf_bare_values(rf_kind kind, rf_bytes run) {
    return (rf_values){kind, RF_BARE_RUN, .feature_rest = {run.data, run.data + run.size}};
}

static inline rf_example rf_example_begin(rf_bytes payload, rf_example_map map,
                                          uint32_t max_nesting) {
    rf_message rest = {payload.data, payload.data + payload.size}, map_rest = {0};
    bool recognised = !payload.size || rf_take_short_submessage(&rest, map, &map_rest);
    return (rf_example){{max_nesting, RF_WIRE_SOUND}, payload, map, rest, map_rest, recognised};
}

bool rf_example_next_of_any_form(rf_example *example, rf_entry *entry);

/* Takes an entry that is a key and then one list, all short, as nearly every entry is. */
__attribute__((always_inline)) static inline bool rf_take_short_entry(rf_message *map,
                                                                      rf_entry *entry) {
    rf_message rest = *map, fields, key, value, list;
    if (!rf_take_short_submessage(&rest, RF_MAP_ENTRY, &fields))
        return false;
    rf_message unread = fields;
    if (!rf_take_short_submessage(&unread, RF_ENTRY_KEY, &key) ||
        !rf_take_short_submessage(&unread, RF_ENTRY_VALUE, &value) || value.at == value.end)
        return false;
    unsigned tag = *value.at;
    if ((tag & ~RF_TAG(RF_INT64_LIST, 0)) != RF_WIRE_DELIMITED || tag < 8 ||
        !rf_take_short_field(&value, &list) || list.end != fields.end)
        return false;
    *entry = (rf_entry){rf_message_bytes(key), fields, tag >> 3, list};
    map->at = rest.at;
    return true;
}

__attribute__((always_inline)) static inline bool rf_example_next(rf_example *example,
                                                                  rf_entry *entry) {
    if (example->wire.state == RF_WIRE_SOUND && rf_take_short_entry(&example->map_rest, entry))
        return true;
    if (example->map_rest.at == example->map_rest.end && example->rest.at == example->rest.end)
        return false;
    /* Through a copy, so that the caller's entry can stay in registers. */
    rf_entry found = {0};
    bool more = rf_example_next_of_any_form(example, &found);
    *entry = found;
    return more;
}

/* Valid once rf_example_next has said false. */
rf_status rf_example_verdict(const rf_example *example, rf_error *error);

/* Adds the names of the payload's features and feature lists to an error's message. */
void rf_example_list_features(const rf_example *example, rf_error *error);

rf_values rf_entry_merge_values(rf_example *example, const rf_entry *entry);

static inline rf_values rf_entry_values(rf_example *example, const rf_entry *entry) {
    if (entry->plain_kind == RF_NO_KIND)
        return rf_entry_merge_values(example, entry);
    return (rf_values){.kind = entry->plain_kind, .list_rest = entry->plain_list};
}

rf_steps rf_entry_steps(const rf_entry *entry);
bool rf_steps_next(rf_example *example, rf_steps *steps, rf_values *values);

/* The next string, or the next run of one or more encoded numbers. */
bool rf_values_next(rf_example *example, rf_values *values, rf_bytes *run);

/* Whether the values are one short string, or one short run of packed numbers, and nothing else.
 * The run may end in the middle of a number. */
static inline bool rf_values_only_run(const rf_values *values, rf_message *run) {
    rf_message list = values->list_rest;
    return values->form == RF_ONE_LIST && rf_take_short_submessage(&list, RF_LIST_VALUE, run) &&
           list.at == list.end;
}

typedef struct {
    size_t count;
    size_t string_bytes; /* In all the strings together. */
} rf_tally;

rf_tally rf_values_tally(rf_example *example, const rf_values *values);

/* These write no more than `capacity` items, and return how many there are. */
size_t rf_values_to_int64(rf_example *example, const rf_values *values, int64_t *into,
                          size_t capacity);
size_t rf_values_to_float32(rf_example *example, const rf_values *values, void *into,
                            size_t capacity);
size_t rf_values_join(rf_example *example, const rf_values *values, uint8_t *into, size_t capacity);

const char *rf_kind_name(rf_kind kind);
