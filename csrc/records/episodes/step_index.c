#include "records/episodes/step_index.h"

#include <inttypes.h>

/* Where the record that was just fetched has its payload. */
static uint32_t payload_start(const rf_reader *reader, const rf_record *record) {
    const rf_stream *stream = &reader->stream;
    if (reader->joined.used)
        return RF_SCATTERED;
    return (uint32_t)(stream->start + (record->payload.data - stream->buffer) -
                      record->place.offset);
}

rf_status rf_map_episodes(rf_reader *reader, const rf_tracks *tracks, int64_t first, size_t count,
                          rf_arena *scratch, rf_arena *memory, rf_mapped_episode *mapped,
                          rf_error *error) {
    reader->stream.walks = true;
    for (size_t i = 0; i < count; i++) {
        rf_record record;
        rf_arena_reset(scratch);
        rf_status status = rf_reader_fetch(reader, first + i, count - 1 - i, &record, error);
        if (status == RF_OK)
            status = rf_map_episode(record.payload, tracks, scratch, memory, &mapped[i], error);
        if (status == RF_OK)
            mapped[i].map->payload_start = payload_start(reader, &record);
        else if (rf_is_bad_sample(status))
            status = rf_map_bad_episode(memory, &mapped[i], error);
        rf_arena_release(&reader->joined); /* It is rarely needed, and may be large. */
        error->place = record.place;
        RF_TRY(status);
    }
    return RF_OK;
}

/* Counted from the index's first. Empty episodes share their first step with the next. */
static size_t episode_of(const rf_step_index *index, int64_t position) {
    size_t low = 0, high = index->episode_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (index->first_steps[middle] <= position)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static rf_cut cut_of(const rf_step_index *index, size_t episode, int64_t position) {
    const int64_t *first = &index->first_steps[episode];
    const rf_episode_map *map = (const rf_episode_map *)(index->maps + index->map_starts[episode]);
    return (rf_cut){&index->tracks, map, first[1] - first[0], position - first[0]};
}

typedef struct {
    rf_file *file;
    uint64_t start;
} stored_payload;

static rf_status read_stored(void *context, uint64_t offset, uint8_t *into, size_t size,
                             rf_error *error) {
    const stored_payload *payload = context;
    return rf_file_read_unchecked(payload->file, payload->start + offset, into, size, error);
}

static rf_status read_held(void *payload, uint64_t offset, uint8_t *into, size_t size,
                           rf_error *error) {
    (void)error;
    memcpy(into, ((const rf_bytes *)payload)->data + offset, size);
    return RF_OK;
}

static rf_status cut_in_place(const rf_cut *cut, rf_file *file, uint64_t record_start,
                              uint8_t *into, rf_error *error) {
    stored_payload payload = {file, record_start + cut->map->payload_start};
    RF_TRY(rf_cut_write(cut, read_stored, &payload, into, error));
    return rf_file_check_unchanged(file, error);
}

static rf_status cut_from_whole(const rf_cut *cut, rf_reader *reader, int64_t episode,
                                uint8_t *into, rf_error *error) {
    rf_record *held = &reader->episode;
    if (!held->payload.data || held->place.record != episode) {
        rf_record fetched;
        *held = (rf_record){0};
        RF_TRY(rf_reader_fetch_from(reader, reader->source->steps->episodes, episode, 0, &fetched,
                                    error));
        *held = fetched;
    }
    if (held->payload.size != cut->map->payload_size)
        return rf_fail(error, RF_BAD_FORMAT,
                       "the episode has changed since its steps were indexed; open it again");
    return rf_cut_write(cut, read_held, &held->payload, into, error);
}

static rf_status cut_step(const rf_cut *cut, rf_reader *reader, rf_shard *shard, int64_t episode,
                          rf_record *record, rf_error *error) {
    if (cut->map->status != RF_OK)
        return rf_fail(error, cut->map->status, "%s", (const char *)cut->map->tracks);
    size_t size = rf_cut_size(cut);
    rf_arena_reset(&reader->step);
    uint8_t *into = rf_arena_alloc(&reader->step, size);
    if (!into)
        return rf_arena_failure(&reader->step, error);
    record->payload = (rf_bytes){into, size};
    if (reader->source->steps->in_place && cut->map->payload_start != RF_SCATTERED)
        return cut_in_place(cut, &shard->file, record->place.offset, into, error);
    return cut_from_whole(cut, reader, episode, into, error);
}

rf_status rf_fetch_step(rf_reader *reader, int64_t position, rf_record *record, rf_error *error) {
    const rf_step_index *index = reader->source->steps;
    size_t number = episode_of(index, position);
    int64_t episode = index->first_episode + number;
    rf_shard *shard = rf_source_shard_of(index->episodes, episode);
    record->place =
        (rf_place){shard->number, position, shard->starts[episode - shard->first_position]};
    rf_cut cut = cut_of(index, number, position);
    rf_status status = cut_step(&cut, reader, shard, episode, record, error);
    error->place = record->place;
    return status;
}

void rf_blame_step(const rf_step_index *index, rf_error *error) {
    size_t number = episode_of(index, error->place.record);
    rf_cut cut = cut_of(index, number, error->place.record);
    rf_error cause = *error;
    if (cut.map->status == RF_OK && cause.status != RF_OS_ERROR)
        rf_fail(error, cause.status, "step %zu: %s", cut.step, cause.message);
    error->place = cause.place;
    error->place.record = index->first_episode + number;
}

void rf_sum_step_sizes(const rf_step_index *index, uint64_t *ends) {
    ends[0] = 0;
    for (size_t episode = 0; episode < index->episode_count; episode++)
        for (int64_t at = index->first_steps[episode]; at < index->first_steps[episode + 1]; at++) {
            rf_cut cut = cut_of(index, episode, at);
            /* A window holds a bad episode's message, whose wording must not affect the order. */
            ends[at + 1] =
                ends[at] + (cut.map->status == RF_OK ? rf_cut_size(&cut) : RF_MESSAGE_SIZE);
        }
}
