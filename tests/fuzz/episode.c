/* Mapping an episode, and cutting each of its steps. A cut must hold what a plain reading of the
 * whole feature gives. It is a block of its exact size, so that AddressSanitizer sees any write
 * past it. */
#include "records/episodes/cut.h"
#include "records/episodes/map_check.h"
#include "require.h"

enum { MAX_NESTING = 4, TRACKS = 2, MOST_STEPS_CUT = 40 };

/* A feature's values in one form: numbers as stored, and strings each after its size. */
typedef struct {
    uint8_t *data;
    size_t size;
    size_t *item_ends, items; /* After a first 0. */
    size_t *step_ends, steps; /* In items, likewise. Only for a feature list. */
    rf_kind kind;
} flattened;

static flattened make_flattened(size_t payload_size) {
    return (flattened){malloc(8 * payload_size + 1), 0, calloc(payload_size + 1, sizeof(size_t)), 0,
                       calloc(payload_size + 1, sizeof(size_t))};
}

static void free_flattened(flattened *flat) {
    free(flat->data);
    free(flat->item_ends);
    free(flat->step_ends);
}

static void append(flattened *flat, rf_example *example, rf_values values, bool raw) {
    for (rf_bytes run; values.kind != RF_NO_KIND && rf_values_next(example, &values, &run);) {
        bool is_string = values.kind == RF_BYTES_LIST && !raw;
        if (is_string) {
            memcpy(flat->data + flat->size, &run.size, sizeof run.size);
            flat->size += sizeof run.size;
        }
        for (size_t i = 0; i < run.size; i++) {
            flat->data[flat->size++] = run.data[i];
            if (values.kind == RF_INT64_LIST   ? run.data[i] < 0x80
                : values.kind == RF_FLOAT_LIST ? i % 4 == 3
                                               : raw)
                flat->item_ends[++flat->items] = flat->size;
        }
        if (is_string)
            flat->item_ends[++flat->items] = flat->size;
    }
}

static bool find(rf_example *example, rf_bytes key, rf_entry *found) {
    bool is_there = false;
    for (rf_entry entry; rf_example_next(example, &entry);)
        if (entry.key.size == key.size && !memcmp(entry.key.data, key.data, key.size))
            *found = entry, is_there = true;
    return is_there;
}

static flattened flatten(rf_bytes payload, const rf_track *track) {
    flattened flat = make_flattened(payload.size);
    rf_example example = rf_example_begin(payload, RF_FEATURES, MAX_NESTING);
    rf_entry entry;
    if (find(&example, track->key, &entry)) {
        rf_values values = rf_entry_values(&example, &entry);
        flat.kind = values.kind;
        append(&flat, &example, values, track->raw);
    }
    example = rf_example_begin(payload, RF_FEATURE_LISTS, MAX_NESTING);
    if (flat.kind == RF_NO_KIND && find(&example, track->key, &entry)) {
        rf_steps steps = rf_entry_steps(&entry);
        for (rf_values values; rf_steps_next(&example, &steps, &values);) {
            append(&flat, &example, values, track->raw);
            flat.step_ends[++flat.steps] = flat.items;
        }
    }
    return flat;
}

static size_t first_item(const flattened *whole, const rf_track *track, size_t step) {
    if (whole->steps)
        return whole->step_ends[step];
    return track->per_step && whole->items ? step * track->count : 0;
}

static void check_track(const rf_cut *cut, const rf_track *track, const flattened *whole,
                        rf_bytes record) {
    flattened found = flatten(record, track);
    size_t at = 0;
    for (size_t i = 0; i < track->offset_count; i++) {
        int64_t wanted = (int64_t)cut->step + track->offsets[i];
        size_t step = wanted < 0 ? 0 : RF_MIN((size_t)wanted, cut->steps - 1);
        size_t low = first_item(whole, track, step), high = first_item(whole, track, step + 1);
        if (!whole->steps && !track->per_step)
            high = track->first_strings && whole->kind == track->kind
                       ? RF_MAX(RF_MIN(whole->items, track->first_strings), found.items)
                       : whole->items;
        size_t size = whole->item_ends[high] - whole->item_ends[low];
        REQUIRE(at + size <= found.size &&
                !memcmp(found.data + at, whole->data + whole->item_ends[low], size));
        at += size;
    }
    REQUIRE(at == found.size);
    free_flattened(&found);
}

static rf_status read_payload(void *context, uint64_t offset, uint8_t *into, size_t size,
                              rf_error *error) {
    (void)error;
    const rf_bytes *payload = context;
    REQUIRE(offset + size <= payload->size);
    memcpy(into, payload->data + offset, size);
    return RF_OK;
}

static void cut_steps(rf_bytes payload, const rf_tracks *tracks, const rf_mapped_episode *mapped) {
    flattened wholes[TRACKS];
    for (size_t i = 0; i < TRACKS; i++)
        wholes[i] = flatten(payload, &tracks->items[i]);
    for (size_t step = 0; step < mapped->steps; step += 1 + mapped->steps / MOST_STEPS_CUT) {
        rf_cut cut = {tracks, mapped->map, mapped->steps, step};
        size_t size = rf_cut_size(&cut);
        uint8_t *record = malloc(size);
        rf_error error;
        REQUIRE(rf_cut_write(&cut, read_payload, &payload, record, &error) == RF_OK);
        for (size_t i = 0; i < TRACKS; i++)
            check_track(&cut, &tracks->items[i], &wholes[i], (rf_bytes){record, size});
        free(record);
    }
    for (size_t i = 0; i < TRACKS; i++)
        free_flattened(&wholes[i]);
}

static rf_track track_of(const char *key, unsigned bits) {
    static const int64_t OFFSETS[] = {0, 1, 2, -2, -1, 0, 0, 7};
    bool per_step = !(bits & 16), has_offsets = per_step && bits & 32 && bits & 12;
    return (rf_track){
        .key = {(const uint8_t *)key, 1},
        .kind = bits & 3 ? bits & 3 : RF_BYTES_LIST,
        .raw = !(bits & 3),
        .count = bits >> 2 & 3,
        .per_step = per_step,
        .optional = bits & 64,
        .first_strings = (bits & 3) == RF_BYTES_LIST && bits & 128 ? 2 : 0,
        .offsets = OFFSETS,
        .offset_count = has_offsets ? sizeof OFFSETS / sizeof *OFFSETS : 1,
    };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static rf_arena memory; /* Static, so that it is not mapped anew for each input. */
    if (size < TRACKS)
        return 0;
    rf_bytes payload = {data + TRACKS, size - TRACKS};
    rf_track items[TRACKS] = {track_of("a", data[0]), track_of("b", data[1])};
    rf_tracks tracks = {items, TRACKS, MAX_NESTING};
    rf_mapped_episode mapped;
    rf_error error;
    rf_status status = rf_map_episode(payload, &tracks, &memory, &memory, &mapped, &error);
    if (status == RF_OK)
        cut_steps(payload, &tracks, &mapped);
    else
        REQUIRE(rf_is_bad_sample(status) && rf_map_bad_episode(&memory, &mapped, &error) == RF_OK);
    REQUIRE(rf_map_is_sound(&mapped, TRACKS, payload.size));
    rf_arena_reset(&memory);
    return 0;
}
