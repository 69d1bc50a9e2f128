#include "records/episodes/episode_map.h"

enum { WORD = sizeof(uint32_t) };

/* What is found out about one track in one episode. */
typedef struct {
    const rf_track *track;
    rf_entry in_context, in_lists; /* Their keys have no data if they are absent. */
    rf_values values;              /* In the context. */
    bool is_list, counts_steps;
    bool has_gaps; /* A step of the feature list has no kind. */
    size_t steps;
    rf_spans spans;
    uint32_t *table;
    size_t table_words;
} finding;

typedef struct {
    rf_example example;
    rf_arena *scratch;
    rf_error *error;
} episode_mapper;

static uint32_t offset_of(const episode_mapper *mapper, const uint8_t *at) {
    return (uint32_t)(at - mapper->example.payload.data);
}

static const char *item_name(const rf_track *track) {
    return track->raw ? "bytes" : track->kind == RF_BYTES_LIST ? "strings" : "values";
}

/* Completes a message about a track, which so far has only its predicate. */
static rf_status blame(const rf_track *track, rf_error *error) {
    rf_error predicate = *error;
    return rf_fail(error, RF_BAD_SCHEMA, "the feature '%.*s' %s", (int)RF_MIN(track->key.size, 200),
                   (const char *)track->key.data, predicate.message);
}

/* Finding the features, and counting their steps. */

static rf_status find_entries(rf_example *example, finding *findings, size_t count,
                              rf_error *error) {
    for (rf_entry entry; rf_example_next(example, &entry);)
        for (finding *found = findings; found < findings + count; found++)
            if (found->track->key.size == entry.key.size &&
                !memcmp(found->track->key.data, entry.key.data, entry.key.size))
                *(example->map == RF_FEATURES ? &found->in_context : &found->in_lists) = entry;
    return rf_example_verdict(example, error);
}

static rf_status find_tracks(episode_mapper *mapper, finding *findings, size_t count) {
    rf_example *example = &mapper->example;
    RF_TRY(find_entries(example, findings, count, mapper->error));
    bool lacks_some = false;
    for (finding *found = findings; found < findings + count; found++) {
        found->values = rf_entry_values(example, &found->in_context);
        lacks_some |= found->values.kind == RF_NO_KIND;
    }
    if (!lacks_some)
        return RF_OK;
    rf_example lists =
        rf_example_begin(example->payload, RF_FEATURE_LISTS, example->wire.max_nesting);
    return find_entries(&lists, findings, count, mapper->error);
}

static rf_status check_kind(episode_mapper *mapper, const rf_track *track, rf_kind kind) {
    if (kind == track->kind)
        return RF_OK;
    return rf_fail(mapper->error, RF_BAD_SCHEMA, "is stored as %s, and the schema needs %s%s",
                   rf_kind_name(kind), rf_kind_name(track->kind),
                   kind == RF_BYTES_LIST ? " (raw=True or encoding= reads bytes as numbers)" : "");
}

static size_t count_items(episode_mapper *mapper, const rf_track *track, const rf_values *values) {
    rf_tally tally = rf_values_tally(&mapper->example, values);
    return track->raw ? tally.string_bytes : tally.count;
}

static rf_status count_flat_steps(episode_mapper *mapper, finding *found) {
    const rf_track *track = found->track;
    RF_TRY(check_kind(mapper, track, found->values.kind));
    if (!track->count)
        return rf_fail(mapper->error, RF_BAD_SCHEMA,
                       "is one flat list, so its steps cannot vary in length; give the schema the "
                       "shape of one step");
    size_t items = count_items(mapper, track, &found->values);
    found->steps = items / track->count;
    if (items % track->count == 0)
        return RF_OK;
    return rf_fail(mapper->error, RF_BAD_SCHEMA,
                   "has %zu %s, which is no whole number of steps of %zu; give the schema the "
                   "shape of one step",
                   items, item_name(track), track->count);
}

static rf_status count_listed_steps(episode_mapper *mapper, finding *found) {
    const rf_track *track = found->track;
    /* A default stands in for a whole row, and so for a step only if the row has no other. */
    bool fills_gaps = track->optional && track->offset_count == 1;
    rf_steps steps = rf_entry_steps(&found->in_lists);
    for (rf_values values; rf_steps_next(&mapper->example, &steps, &values); found->steps++) {
        bool is_gap = values.kind == RF_NO_KIND;
        found->has_gaps |= is_gap;
        if (!is_gap)
            RF_TRY(check_kind(mapper, track, values.kind));
        size_t items = is_gap ? 0 : count_items(mapper, track, &values);
        if (track->count && items != track->count && !(is_gap && fills_gaps))
            return rf_fail(mapper->error, RF_BAD_SCHEMA,
                           "has %zu %s in step %zu, and its shape needs %zu", items,
                           item_name(track), found->steps, track->count);
    }
    return RF_OK;
}

static rf_status count_steps(episode_mapper *mapper, finding *found) {
    const rf_track *track = found->track;
    if (found->values.kind != RF_NO_KIND) {
        found->counts_steps = track->per_step;
        return track->per_step ? count_flat_steps(mapper, found) : RF_OK;
    }
    if (found->in_lists.key.data) {
        found->is_list = found->counts_steps = true;
        return count_listed_steps(mapper, found);
    }
    if (track->optional)
        return RF_OK;
    /* Some writers give an empty list no kind. */
    found->counts_steps = track->per_step && found->in_context.key.data;
    if (found->counts_steps)
        return RF_OK;
    rf_fail(mapper->error, RF_BAD_SCHEMA, "is missing, and has no default");
    rf_example_list_features(&mapper->example, mapper->error);
    return RF_BAD_SCHEMA;
}

static rf_status agree_on_length(episode_mapper *mapper, finding *findings, size_t count,
                                 size_t *steps) {
    const finding *first = NULL;
    for (finding *found = findings; found < findings + count; found++) {
        if (count_steps(mapper, found) != RF_OK)
            return blame(found->track, mapper->error);
        if (!found->counts_steps)
            continue;
        first = first ? first : found;
        if (found->steps != first->steps) {
            rf_bytes other = first->track->key;
            rf_fail(mapper->error, RF_BAD_SCHEMA,
                    "has %zu steps, and '%.*s' has %zu; check that the schema has the shape of one "
                    "step of each",
                    found->steps, (int)RF_MIN(other.size, 200), (const char *)other.data,
                    first->steps);
            return blame(found->track, mapper->error);
        }
    }
    if (first) {
        *steps = first->steps;
        return RF_OK;
    }
    rf_fail(mapper->error, RF_BAD_SCHEMA,
            "the episode's length is not known, because it has none of the schema's features for "
            "each step: those under 'steps/', feature lists, and those that offsets names");
    rf_example_list_features(&mapper->example, mapper->error);
    return RF_BAD_SCHEMA;
}

/* Walking a track step by step, in pieces that each lie within one run. */

typedef struct {
    episode_mapper *mapper;
    const finding *found;
    rf_steps steps;
    rf_values values;
    rf_bytes run;  /* What is left of it. */
    size_t runs;   /* Begun so far. */
    size_t wanted; /* The items that the step still lacks. */
} step_walk;

static step_walk begin_walk(episode_mapper *mapper, const finding *found) {
    return (step_walk){mapper, found, rf_entry_steps(&found->in_lists), found->values, {0}, 0, 0};
}

static void begin_step(step_walk *walk) {
    walk->wanted = walk->found->track->count;
    if (walk->found->is_list) {
        rf_steps_next(&walk->mapper->example, &walk->steps, &walk->values);
        walk->wanted = walk->values.kind == RF_NO_KIND ? 0 : SIZE_MAX;
    }
}

/* The bytes of as many of the `wanted` items as `run` has. Counts those off. */
static size_t take_items(const rf_track *track, rf_bytes run, size_t *wanted) {
    if (track->kind == RF_INT64_LIST) {
        size_t size = 0;
        while (*wanted && size < run.size)
            *wanted -= run.data[size++] < 0x80;
        return size;
    }
    if (track->kind == RF_BYTES_LIST && !track->raw) {
        --*wanted;
        return run.size;
    }
    size_t item_size = track->raw ? 1 : sizeof(float);
    size_t taken = RF_MIN(*wanted, run.size / item_size);
    *wanted -= taken;
    return taken * item_size;
}

static bool next_piece(step_walk *walk, rf_bytes *piece) {
    if (!walk->wanted)
        return false;
    if (!walk->run.size) {
        if (!rf_values_next(&walk->mapper->example, &walk->values, &walk->run))
            return false;
        walk->runs++;
    }
    *piece = (rf_bytes){walk->run.data, take_items(walk->found->track, walk->run, &walk->wanted)};
    walk->run = (rf_bytes){piece->data + piece->size, walk->run.size - piece->size};
    return true;
}

/* Choosing a form, and listing the bounds. */

static rf_status make_table(episode_mapper *mapper, finding *found, size_t words) {
    found->table = rf_arena_alloc(mapper->scratch, words * WORD);
    found->table_words = words;
    return found->table ? RF_OK : rf_arena_failure(mapper->scratch, mapper->error);
}

/* RF_SPAN_PIECES if the steps fit no form that keeps them adjacent. */
static rf_span_form bound_flat_steps(episode_mapper *mapper, finding *found) {
    const rf_track *track = found->track;
    step_walk walk = begin_walk(mapper, found);
    bool ends_with_runs = true;
    for (size_t step = 0; step < found->steps; step++) {
        begin_step(&walk);
        for (rf_bytes piece; next_piece(&walk, &piece);)
            if (step == 0)
                found->table[0] = offset_of(mapper, piece.data);
        found->table[step + 1] = offset_of(mapper, walk.run.data);
        ends_with_runs &= !walk.run.size;
    }
    if (walk.runs == 1 && (track->kind != RF_BYTES_LIST || track->raw))
        return RF_SPAN_PACKED;
    if (!ends_with_runs || found->in_context.plain_kind == RF_NO_KIND)
        return RF_SPAN_PIECES;
    found->table[0] = offset_of(mapper, found->in_context.plain_list.at);
    return RF_SPAN_FIELDS;
}

/* Features of one list each, or of none, are joined when they are merged. */
static bool has_one_field_at_most(rf_wire *wire, rf_message feature) {
    rf_wire_field field;
    rf_next_field(wire, &feature, &field);
    return feature.at == feature.end;
}

/* As bound_flat_steps. The steps must be the first fields of the entry's first list, with one byte
 * of tag. */
static rf_span_form bound_listed_steps(episode_mapper *mapper, finding *found) {
    rf_wire *wire = &mapper->example.wire;
    rf_message entry = found->in_lists.fields, list;
    /* A gap that no default fills has to become an empty list. */
    if ((found->has_gaps && !found->track->optional) ||
        !rf_next_submessage(wire, &entry, RF_ENTRY_VALUE, &list))
        return RF_SPAN_PIECES;
    found->table[0] = offset_of(mapper, list.at);
    for (size_t step = 0; step < found->steps; step++) {
        rf_wire_field field;
        if (list.at == list.end || *list.at != RF_TAG(RF_LIST_VALUE, RF_WIRE_DELIMITED) ||
            !rf_next_field(wire, &list, &field) || !has_one_field_at_most(wire, field.body))
            return RF_SPAN_PIECES;
        found->table[step + 1] = offset_of(mapper, list.at);
    }
    return RF_SPAN_FEATURE;
}

/* Returns the number of pieces, and lists them unless `table` is NULL. */
static size_t list_pieces(episode_mapper *mapper, const finding *found, uint32_t *table) {
    step_walk walk = begin_walk(mapper, found);
    size_t count = 0;
    for (size_t step = 0; step < found->steps; step++) {
        begin_step(&walk);
        for (rf_bytes piece; next_piece(&walk, &piece); count++)
            if (table) {
                uint32_t *ends = table + found->steps + 1 + 2 * count;
                ends[0] = offset_of(mapper, piece.data);
                ends[1] = offset_of(mapper, piece.data + piece.size);
            }
        if (table)
            table[step + 1] = (uint32_t)count;
    }
    if (table)
        table[0] = 0;
    return count;
}

static void drop_table_if_even(finding *found) {
    const uint32_t *bounds = found->table;
    for (size_t step = 1; step < found->steps; step++)
        if (bounds[step + 1] - bounds[step] != bounds[1] - bounds[0])
            return;
    found->spans.start = bounds[0];
    found->spans.size = bounds[1] - bounds[0];
    found->table_words = 0;
}

static rf_status span_steps(episode_mapper *mapper, finding *found) {
    RF_TRY(make_table(mapper, found, found->steps + 1));
    found->spans.form = (found->is_list ? bound_listed_steps : bound_flat_steps)(mapper, found);
    if (found->spans.form != RF_SPAN_PIECES) {
        drop_table_if_even(found);
        return RF_OK;
    }
    RF_TRY(make_table(mapper, found, found->steps + 1 + 2 * list_pieces(mapper, found, NULL)));
    list_pieces(mapper, found, found->table);
    return RF_OK;
}

/* A feature of another kind goes whole, for its field to refuse. */
static void span_episode(episode_mapper *mapper, finding *found) {
    const rf_entry *entry = &found->in_context;
    bool is_plain = entry->plain_kind == found->track->kind;
    rf_message span = is_plain ? entry->plain_list : entry->fields;
    if (is_plain && found->track->first_strings) {
        rf_values values = found->values;
        rf_bytes string;
        for (size_t left = found->track->first_strings;
             left && rf_values_next(&mapper->example, &values, &string); left--)
            span.end = string.data + string.size;
    }
    found->spans = (rf_spans){.form = is_plain ? RF_SPAN_FIELDS : RF_SPAN_ENTRY,
                              .per_episode = true,
                              .start = offset_of(mapper, span.at),
                              .size = (uint32_t)(span.end - span.at)};
}

static rf_status assemble(episode_mapper *mapper, const finding *findings, size_t count,
                          rf_arena *memory, rf_mapped_episode *mapped) {
    size_t words = (sizeof(rf_episode_map) + count * sizeof(rf_spans)) / WORD;
    mapped->words = words;
    for (size_t i = 0; i < count; i++)
        mapped->words += findings[i].table_words;
    if (mapped->words > UINT32_MAX)
        return rf_fail(mapper->error, RF_OVER_CAP, "the episode has too many values to index");
    rf_episode_map *map = mapped->map = rf_arena_alloc(memory, mapped->words * WORD);
    if (!map)
        return rf_arena_failure(memory, mapper->error);
    *map = (rf_episode_map){RF_OK, RF_SCATTERED, (uint32_t)mapper->example.payload.size};
    for (size_t i = 0; i < count; i++) {
        map->tracks[i] = findings[i].spans;
        if (findings[i].table_words) {
            map->tracks[i].table = (uint32_t)words;
            memcpy((uint32_t *)map + words, findings[i].table, findings[i].table_words * WORD);
            words += findings[i].table_words;
        }
    }
    return RF_OK;
}

rf_status rf_map_episode(rf_bytes payload, const rf_tracks *tracks, rf_arena *scratch,
                         rf_arena *memory, rf_mapped_episode *mapped, rf_error *error) {
    if (payload.size > UINT32_MAX)
        return rf_fail(error, RF_OVER_CAP, "the episode has %zu bytes, and may have 4 GiB at most",
                       payload.size);
    episode_mapper mapper = {rf_example_begin(payload, RF_FEATURES, tracks->max_nesting), scratch,
                             error};
    finding *findings = rf_arena_alloc(scratch, tracks->count * sizeof *findings);
    if (!findings)
        return rf_arena_failure(scratch, error);
    for (size_t i = 0; i < tracks->count; i++)
        findings[i] = (finding){.track = &tracks->items[i]};

    RF_TRY(find_tracks(&mapper, findings, tracks->count));
    rf_status status = agree_on_length(&mapper, findings, tracks->count, &mapped->steps);
    /* A malformed payload is the cause of whatever else went wrong. */
    RF_TRY(rf_example_verdict(&mapper.example, error));
    RF_TRY(status);
    for (finding *found = findings; mapped->steps && found < findings + tracks->count; found++) {
        if (found->counts_steps)
            RF_TRY(span_steps(&mapper, found));
        else if (found->values.kind != RF_NO_KIND)
            span_episode(&mapper, found);
    }
    RF_TRY(rf_example_verdict(&mapper.example, error));
    return assemble(&mapper, findings, tracks->count, memory, mapped);
}

rf_status rf_map_bad_episode(rf_arena *memory, rf_mapped_episode *mapped, rf_error *error) {
    size_t length = strlen(error->message);
    size_t size = sizeof(rf_episode_map) + rf_round_up(length + 1, WORD);
    rf_episode_map *map = rf_arena_alloc(memory, size);
    if (!map)
        return rf_arena_failure(memory, error);
    memset(map, 0, size);
    map->status = error->status;
    memcpy(map->tracks, error->message, length);
    *mapped = (rf_mapped_episode){map, size / WORD, 1};
    return RF_OK;
}
