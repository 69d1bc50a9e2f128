/* Telling where damage in a RecordIO file begins and ends. With no checksum, the only witness
 * for a length is whether a header stands where it points. */
#include <inttypes.h>

#include "records/recordio.h"

enum { SEARCH_STEP = 4096, NEARBY = 4096 };

static bool is_boundary(rf_stream *stream, uint64_t offset) {
    return rf_part_begins_record(rf_part_at(stream, offset)) || rf_stream_ends_at(stream, offset);
}

/* Where the parts that follow one another from `start` stop, or RF_NOWHERE if they go on for
 * long, to the very end, or past `enough`. */
static uint64_t run_stop(rf_stream *stream, uint64_t start, uint64_t enough) {
    uint64_t at = start;
    while (at - start < RF_LONG_RUN && !rf_stream_ends_at(stream, at)) {
        rf_part part = rf_part_at(stream, at);
        if (part.magic != RF_RECORDIO_MAGIC || part.end > stream->size)
            return at;
        if (at > enough && at > start)
            break;
        at = part.end;
    }
    return RF_NOWHERE;
}

typedef struct {
    uint64_t from, limit;
    /* A header that is not aligned with `from` is in a stored file, unless bytes were added or
     * lost. From here on, one is believed if the run of records after it does not stop. */
    uint64_t unaligned_from;
    uint64_t claimed_end; /* A file stored in the record could not run across this. Or 0. */
    bool keep;            /* Do not forget the bytes that are passed. */
} header_search;

static uint64_t find_header(rf_stream *stream, header_search search) {
    for (uint64_t at = search.from; at < search.limit;) {
        if (!search.keep)
            rf_stream_forget(stream, at);
        rf_bytes bytes = rf_stream_peek(stream, at, SEARCH_STEP);
        if (bytes.size < RF_PART_HEADER)
            break;
        size_t zeros = rf_skip_zeros(&bytes);
        at += zeros;
        if (zeros)
            continue;
        while (bytes.size >= RF_PART_HEADER && !rf_part_begins_record(rf_part_parse(bytes, at)))
            at++, bytes.data++, bytes.size--;
        if (bytes.size < RF_PART_HEADER || at >= search.limit)
            continue;
        if ((at - search.from) % 4 == 0 ||
            (at >= search.unaligned_from &&
             (search.unaligned_from = run_stop(
                  stream, at, at < search.claimed_end + 4 ? search.claimed_end : RF_NOWHERE)) ==
                 RF_NOWHERE))
            return at;
        at++;
    }
    return RF_NOWHERE;
}

uint64_t rf_recordio_recover(rf_stream *stream, uint64_t start, uint64_t limit) {
    rf_part part = rf_part_at(stream, start);
    /* A file that is cut short may end just where a record of a stored file does. */
    bool cut = rf_part_begins_record(part) && part.end > stream->size;
    uint64_t next =
        find_header(stream, (header_search){start + 4, limit, cut ? limit : 0, 0, false});
    bool fills_the_rest = part.length && part.kind == RF_WHOLE && part.end == stream->size;
    return next == RF_NOWHERE && fills_the_rest ? part.end : next;
}

/* Among small records, a length that gained a bit often points at a later header all the same.
 * The header that it passed over gives it away. */
static uint64_t find_swallowed(rf_stream *stream, const rf_frame *frame) {
    uint32_t length =
        frame->joints ? rf_part_at(stream, frame->last_part).length : frame->payload_size;
    uint64_t first = RF_NOWHERE;
    for (uint32_t bits = length & ~3u; bits; bits &= bits - 1) {
        uint32_t shorter = length ^ (bits & -bits);
        uint64_t end = rf_part_end(frame->last_part, shorter);
        if (shorter <= NEARBY && rf_part_begins_record(rf_part_at(stream, end)))
            first = end;
    }
    return first;
}

/* Whether the parts at `offset` are the rest of a record that seemed to end there. */
static bool is_lost_tail(rf_stream *stream, uint64_t offset, uint64_t limit) {
    rf_part part = rf_part_at(stream, offset);
    while (rf_part_continues_record(part) && part.kind == RF_MIDDLE_PART && part.end < limit)
        part = rf_part_at(stream, part.end);
    return rf_part_continues_record(part) && part.end < limit && is_boundary(stream, part.end);
}

static bool ends_in_zeros(rf_stream *stream, const rf_frame *frame) {
    if (frame->payload_size < 4)
        return false;
    rf_bytes tail = rf_stream_peek(stream, frame->end - -frame->payload_size % 4 - 4, 4);
    return tail.size >= 4 && rf_load_u32(tail.data) == 0;
}

/* Whether the frame would end at `offset` if one more bit of its length were set. */
static bool lost_one_bit(rf_stream *stream, const rf_frame *frame, uint64_t offset) {
    uint32_t length = rf_part_at(stream, frame->last_part).length;
    for (int bit = 0; bit < RF_PART_LENGTH_BITS; bit++)
        if (rf_part_end(frame->last_part, length | 1u << bit) == offset)
            return true;
    return false;
}

static rf_status fail_length(rf_frame *frame, uint64_t next, rf_error *error) {
    uint64_t claimed = frame->end;
    frame->end = next;
    return rf_fail(error, RF_CORRUPT_RECORD,
                   "the length is wrong: it points to offset %" PRIu64
                   ", and the record ends at %" PRIu64,
                   claimed, next);
}

rf_status rf_recordio_confirm(rf_stream *stream, rf_frame *frame, rf_error *error) {
    uint64_t swallowed = find_swallowed(stream, frame);
    if (swallowed != RF_NOWHERE)
        return fail_length(frame, swallowed, error);
    if (is_boundary(stream, frame->end))
        return RF_OK;

    /* Either this record's length is wrong, or the next one's header is. */
    uint64_t limit = rf_search_limit(stream, frame->end);
    rf_part follower = rf_part_at(stream, frame->end);
    bool zeros = follower.present && !follower.magic;
    uint64_t next =
        find_header(stream, (header_search){frame->start + RF_PART_HEADER,
                                            zeros ? frame->end : limit, 0, frame->end, true});
    if (next < frame->end || (next != RF_NOWHERE && (next - frame->end) % 4))
        return fail_length(frame, next, error);
    if (zeros) {
        if (!ends_in_zeros(stream, frame))
            return RF_OK;
        frame->end = find_header(stream, (header_search){frame->end, limit, 0, 0, false});
        return rf_fail(error, RF_CORRUPT_RECORD,
                       "zeros cover the end of this record and the header of the next");
    }
    uint64_t gap_end = RF_MIN(next, stream->size);
    if (is_lost_tail(stream, frame->end, RF_MIN(gap_end + 1, limit))) {
        frame->end = next;
        return rf_fail(error, RF_CORRUPT_RECORD, "this record's parts are wrongly marked");
    }
    rf_bytes rest = rf_stream_peek(stream, frame->end, 4);
    if ((rest.size >= 4 && rf_load_u32(rest.data) == RF_RECORDIO_MAGIC) ||
        (follower.length && follower.end == gap_end))
        return RF_OK;
    return lost_one_bit(stream, frame, gap_end) ? fail_length(frame, gap_end, error) : RF_OK;
}
