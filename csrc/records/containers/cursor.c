#include "records/containers/cursor.h"

#include <inttypes.h>
#include <time.h>

enum { SCAN_STEP_MILLISECONDS = 50, BYTES_BETWEEN_CLOCKS = 64 << 10, FEW_JOINTS = 64 };

/* A file up to this size is scanned in one read, which costs less than finding its headers. */
enum { SMALL_FILE = 32 << 10, SMALL_REMOTE_FILE = 256 << 10 };

void rf_cursor_start(rf_cursor *cursor, rf_shard *shard, uint64_t offset) {
    cursor->shard = shard;
    cursor->offset = offset;
    cursor->ended = !shard->container;
    cursor->stream.walks = true;
}

/* Sets where the damage ends, and adds to the error what was lost. */
static void span_damage(rf_cursor *cursor, rf_frame *frame, rf_error *error) {
    rf_stream *stream = &cursor->stream;
    uint64_t claimed = frame->end;
    uint64_t limit = rf_search_limit(stream, frame->start);
    frame->end = rf_container_recover(cursor->shard->container, stream, frame->start, limit);
    if (claimed && frame->end != RF_NOWHERE)
        rf_fail(error, RF_CORRUPT_RECORD,
                "the length is wrong: it claims %" PRIu64 " bytes, past the end of the file",
                frame->payload_size);
    if (frame->end != RF_NOWHERE)
        rf_error_append(error, "; %" PRIu64 " bytes are lost", frame->end - frame->start);
}

static rf_status step(rf_cursor *cursor, rf_frame *frame, rf_error *error) {
    rf_shard *shard = cursor->shard;
    rf_stream *stream = &cursor->stream;
    rf_shard_seek(shard, stream, frame->start);
    if (rf_stream_ends_at(stream, frame->start) && !rf_stream_fault(stream))
        return RF_END;
    rf_status status = rf_shard_measure(shard, stream, frame, error);
    if (stream->failure.status != RF_OK)
        return status;
    rf_status verdict = RF_OK;
    if (status == RF_CORRUPT_RECORD)
        span_damage(cursor, frame, error);
    else if (shard->container->confirm && (status == RF_OK || !stream->compressed))
        verdict = shard->container->confirm(stream, frame, error);
    /* Going back before a long chain of parts could mean walking it again for every header. */
    if (frame->joints > FEW_JOINTS && frame->end < frame->last_part)
        frame->end = rf_container_recover(shard->container, stream, frame->last_part - 4,
                                          rf_search_limit(stream, frame->last_part));
    return verdict == RF_OK ? status : verdict;
}

rf_status rf_cursor_next(rf_cursor *cursor, rf_frame *frame, rf_error *error) {
    if (cursor->ended)
        return RF_END;
    rf_shard *shard = cursor->shard;
    *frame = (rf_frame){.start = cursor->offset};
    rf_place place = {shard->number, cursor->position, frame->start};
    rf_status status = step(cursor, frame, error);
    /* A sound step is checked for a change to the file when its payload is read. */
    if (status != RF_OK || cursor->stream.failure.status != RF_OK)
        status = rf_shard_settle(&cursor->stream, status, place, error);
    if (status != RF_OK && !rf_is_bad_sample(status))
        return status;
    if (frame->end == RF_NOWHERE) {
        cursor->ended = true;
        frame->end = cursor->stream.compressed ? frame->start + 1 : cursor->stream.size;
        rf_error_append(error, " (no record was found after it)");
    }
    cursor->offset = frame->end;
    cursor->position++;
    return status;
}

rf_status rf_cursor_read(rf_cursor *cursor, const rf_frame *frame, uint8_t *payload,
                         rf_error *error) {
    rf_shard *shard = cursor->shard;
    rf_status status = shard->container->read(&cursor->stream, frame, payload, error);
    rf_place place = {shard->number, cursor->position - 1, frame->start};
    return rf_shard_settle(&cursor->stream, status, place, error);
}

/* The next record's frame, if the buffer alone shows that rf_cursor_next would pass it. */
static inline rf_bytes skim(const rf_cursor *cursor) {
    const rf_shard *shard = cursor->shard;
    const rf_stream *stream = &cursor->stream;
    if (cursor->ended || !shard->container->skim || stream->file != &shard->file ||
        !rf_stream_holds(stream, cursor->offset, 1))
        return (rf_bytes){0};
    rf_bytes held = {stream->buffer + (cursor->offset - stream->start),
                     stream->end - cursor->offset};
    size_t size = shard->container->skim(held);
    return (rf_bytes){held.data, rf_source_allows(shard->source, size) ? size : 0};
}

bool rf_cursor_borrow(rf_cursor *cursor, size_t most, rf_bytes *payload, rf_place *place) {
    rf_bytes frame = skim(cursor);
    if (!frame.size || cursor->stream.unchecked ||
        !cursor->shard->container->unframe(frame, payload) || payload->size > most)
        return false;
    *place = (rf_place){cursor->shard->number, cursor->position++, cursor->offset};
    cursor->offset += frame.size;
    return true;
}

static int64_t milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void load_if_small(rf_cursor *cursor) {
    rf_shard *shard = cursor->shard;
    if (cursor->ended || cursor->offset || shard->compression != RF_PLAIN ||
        shard->file.size > (shard->file.fetch ? SMALL_REMOTE_FILE : SMALL_FILE))
        return;
    rf_shard_seek(shard, &cursor->stream, 0);
    rf_stream_load(&cursor->stream, 0, shard->file.size);
}

rf_status rf_cursor_scan(rf_cursor *cursor, uint64_t *starts, uint8_t *damaged, size_t capacity,
                         size_t *count, rf_error *error) {
    int64_t deadline = milliseconds() + SCAN_STEP_MILLISECONDS;
    uint64_t clocked = cursor->offset;
    load_if_small(cursor);
    for (*count = 0; *count < capacity; ++*count) {
        if (cursor->offset - clocked > BYTES_BETWEEN_CLOCKS) {
            if (milliseconds() > deadline)
                break;
            clocked = cursor->offset;
        }
        size_t skimmed = skim(cursor).size;
        if (skimmed) {
            starts[*count] = cursor->offset;
            damaged[*count] = false;
            cursor->offset += skimmed;
            cursor->position++;
            continue;
        }
        rf_frame frame;
        rf_status status = rf_cursor_next(cursor, &frame, error);
        if (status != RF_OK && !rf_is_bad_sample(status))
            return status;
        starts[*count] = frame.start;
        damaged[*count] = status == RF_CORRUPT_RECORD;
    }
    return rf_shard_settle(&cursor->stream, RF_OK, (rf_place){cursor->shard->number, -1, -1},
                           error);
}

void rf_cursor_release(rf_cursor *cursor) {
    rf_stream_release(&cursor->stream);
}
