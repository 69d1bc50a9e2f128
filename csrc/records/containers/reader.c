#include "records/containers/reader.h"

#include <inttypes.h>

#include "records/episodes/step_index.h"

enum {
    /* A longer span may be damage, so its header is read before memory is spent on it. */
    TRUSTED_SPAN = 1 << 20,
    SHARED_READ = 128 << 10,
};

void rf_reader_start(rf_reader *reader, const rf_source *source, rf_budget *budget) {
    *reader = (rf_reader){
        .source = source, .stream.budget = budget, .joined.budget = budget, .step.budget = budget};
}

static inline bool must_be_measured(const rf_shard *shard, const uint64_t *starts) {
    return shard->container->has_end_marker && starts[1] == shard->file.size;
}

/* The usual case: one read, and the payload is borrowed from the stream. */
static bool unframe_span(rf_stream *stream, const rf_shard *shard, const uint64_t *starts,
                         size_t following, rf_bytes *payload) {
    size_t span = starts[1] - starts[0];
    if (!rf_stream_holds(stream, starts[0], span)) {
        size_t run = RF_MIN(starts[1 + following] - starts[0], SHARED_READ);
        rf_stream_load(stream, starts[0], RF_MAX(span, run));
        if (!rf_stream_holds(stream, starts[0], span))
            return false;
    }
    rf_bytes frame = {rf_stream_peek(stream, starts[0], span).data, span};
    return shard->container->unframe(frame, payload) &&
           rf_source_allows(shard->source, payload->size);
}

/* Small records in order: an earlier read brought this one, and was checked for a change. */
static inline bool unframe_held(const rf_stream *stream, const rf_shard *shard,
                                const uint64_t *starts, rf_bytes *payload) {
    size_t span = starts[1] - starts[0];
    return stream->file == &shard->file && !stream->unchecked && span &&
           rf_stream_holds(stream, starts[0], span) && !must_be_measured(shard, starts) &&
           shard->container->unframe((rf_bytes){stream->buffer + (starts[0] - stream->start), span},
                                     payload) &&
           rf_source_allows(shard->source, payload->size);
}

static rf_status fail_mismatch(rf_stream *stream, const rf_shard *shard, const rf_frame *frame,
                               uint64_t end, rf_error *error) {
    if (frame->end < end &&
        shard->container->begins(rf_stream_peek(stream, frame->end, RF_HEAD_SIZE)))
        return rf_fail(error, RF_BAD_FORMAT,
                       "the index leaves out the record at offset %" PRIu64
                       "; delete the index, or make it anew",
                       frame->end);
    return rf_fail(error, RF_CORRUPT_RECORD,
                   "the record claims to end at offset %" PRIu64 ", and the next is at %" PRIu64,
                   frame->end, end);
}

static rf_status fetch_span(rf_reader *reader, rf_shard *shard, const uint64_t *starts,
                            size_t following, rf_bytes *payload, rf_error *error) {
    rf_stream *stream = &reader->stream;
    rf_shard_seek(shard, stream, starts[0]);
    bool trusted = starts[1] - starts[0] <= TRUSTED_SPAN && !must_be_measured(shard, starts);
    if (trusted && unframe_span(stream, shard, starts, following, payload))
        return RF_OK;

    rf_frame frame = {.start = starts[0]};
    rf_status status = rf_shard_measure(shard, stream, &frame, error);
    bool points_past_next = frame.end > starts[1] && starts[1] < shard->file.size;
    if (status == RF_OK ? frame.end != starts[1] : points_past_next)
        return fail_mismatch(stream, shard, &frame, starts[1], error);
    RF_TRY(status);
    if (!trusted && !frame.joints && unframe_span(stream, shard, starts, 0, payload))
        return RF_OK;
    /* A large record that is damaged is not to need twice the memory of a sound one. */
    if (!trusted && !stream->compressed) {
        rf_stream_release(stream);
        rf_shard_seek(shard, stream, starts[0]);
    }

    uint8_t *joined = rf_arena_alloc(&reader->joined, frame.payload_size);
    if (!joined)
        return rf_arena_failure(&reader->joined, error);
    *payload = (rf_bytes){joined, frame.payload_size};
    return shard->container->read(stream, &frame, joined, error);
}

static rf_status read_whole(rf_reader *reader, rf_file *file, rf_bytes *payload, rf_error *error) {
    if (!rf_source_allows(reader->source, file->size))
        return rf_source_refuse(reader->source, file->size, "the file has", error);
    uint8_t *content = rf_arena_alloc(&reader->joined, file->size);
    if (!content)
        return rf_arena_failure(&reader->joined, error);
    *payload = (rf_bytes){content, file->size};
    return rf_file_read_unchecked(file, 0, content, file->size, error);
}

static rf_status fetch_file(rf_reader *reader, int64_t position, rf_bytes *payload,
                            rf_error *error) {
    const rf_source *source = reader->source;
    rf_file file;
    RF_TRY(rf_file_open(&file, source->paths + source->path_starts[position], error));
    rf_status status = read_whole(reader, &file, payload, error);
    rf_file_close(&file);
    return status;
}

rf_status rf_reader_fetch(rf_reader *reader, int64_t position, size_t following, rf_record *record,
                          rf_error *error) {
    const rf_source *source = reader->source;
    if (source->shards)
        return rf_reader_fetch_from(reader, source, position, following, record, error);
    if (source->steps)
        return rf_fetch_step(reader, position, record, error);
    if (reader->joined.used)
        rf_arena_reset(&reader->joined);
    rf_status status = fetch_file(reader, position, &record->payload, error);
    error->place = record->place = (rf_place){position, position, -1};
    return status;
}

rf_status rf_reader_fetch_from(rf_reader *reader, const rf_source *source, int64_t position,
                               size_t following, rf_record *record, rf_error *error) {
    if (reader->joined.used)
        rf_arena_reset(&reader->joined);
    rf_shard *shard = rf_source_shard_of(source, position);
    uint64_t number = position - shard->first_position;
    following = RF_MIN(following, shard->count - 1 - number);
    record->place = (rf_place){shard->number, position, shard->starts[number]};
    if (unframe_held(&reader->stream, shard, shard->starts + number, &record->payload))
        return RF_OK;
    rf_status status =
        fetch_span(reader, shard, shard->starts + number, following, &record->payload, error);
    return rf_shard_settle(&reader->stream, status, record->place, error);
}

static void drop_payloads(rf_reader *reader) {
    rf_arena_release(&reader->joined);
    rf_arena_release(&reader->step);
    reader->episode = (rf_record){0};
}

void rf_reader_park(rf_reader *reader, uint64_t offset) {
    rf_stream_forget(&reader->stream, offset);
    rf_stream_shrink(&reader->stream);
    drop_payloads(reader);
}

void rf_reader_release(rf_reader *reader) {
    rf_stream_release(&reader->stream);
    drop_payloads(reader);
}
