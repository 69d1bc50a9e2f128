#include "records/containers/tar.h"

#include <inttypes.h>

/* One read usually brings a small member too, such as a label, and the headers after it. */
enum { HEADERS_READ = 4096 };

rf_tar_verdict rf_tar_entry_at(rf_stream *stream, uint64_t offset, rf_tar_entry *entry) {
    for (size_t needed = RF_TAR_BLOCK;; needed = entry->header_size) {
        bool held = rf_stream_holds(stream, offset, needed);
        rf_bytes bytes = rf_stream_peek(stream, offset, held ? needed : needed + HEADERS_READ);
        rf_tar_verdict verdict = rf_tar_parse(bytes, entry);
        if (verdict != RF_TAR_SHORT || bytes.size < needed)
            return verdict;
    }
}

uint64_t rf_tar_extension_bit(rf_bytes extension) {
    uint32_t hash = 0;
    for (size_t i = 0; i < extension.size; i++)
        hash = (hash + rf_tar_lower(extension.data[i])) * 0x9E3779B1u;
    return UINT64_C(1) << (hash >> 26);
}

static rf_tar_stop stop_at(rf_stream *stream, rf_tar_verdict verdict, const rf_tar_entry *entry,
                           rf_tar_sample *sample) {
    rf_bytes rest = rf_stream_peek(stream, sample->next, RF_TAR_BLOCK);
    size_t zeros = 0, block = RF_MIN(rest.size, RF_TAR_BLOCK);
    while (zeros < block && !rest.data[zeros])
        zeros++;
    if (zeros && zeros == block)
        return RF_AT_ZEROS;
    if (verdict == RF_TAR_SHORT)
        return RF_AT_CUT;
    sample->bad_block += entry->header_size;
    sample->fault = entry->fault;
    return RF_AT_BAD_HEADER;
}

static rf_tar_stop walk_entries(rf_stream *stream, uint64_t limit, rf_tar_sample *sample) {
    for (rf_tar_entry entry;;) {
        uint64_t at = sample->next;
        rf_tar_verdict verdict = rf_tar_entry_at(stream, at, &entry);
        if (verdict != RF_TAR_SOUND)
            return stop_at(stream, verdict, &entry, sample);
        if (entry.key.size && sample->count && !rf_tar_key_is(&sample->key, entry.key))
            return RF_AT_NEXT_SAMPLE;
        sample->last_data = at + entry.header_size;
        sample->last_size = entry.size;
        sample->bad_block = sample->next = at + rf_tar_entry_size(&entry);
        if (entry.key.size) {
            if (!sample->count++) {
                sample->start = at;
                rf_tar_key_set(&sample->key, entry.key);
            }
            sample->end = sample->next;
            sample->extensions |= rf_tar_extension_bit(entry.extension);
        }
        if (sample->next <= stream->size && sample->next > limit)
            return RF_AT_LIMIT;
        if (!rf_stream_reaches(stream, sample->next))
            return RF_AT_OVERRUN;
    }
}

void rf_tar_walk(rf_stream *stream, uint64_t from, uint64_t limit, rf_tar_sample *sample) {
    sample->start = sample->end = sample->next = sample->bad_block = from;
    sample->count = sample->key.size = 0;
    sample->extensions = sample->last_data = sample->last_size = 0;
    sample->stop = walk_entries(stream, limit, sample);
}

/* Finds the members of the first sample in `bytes`. Returns where the next sample's headers start,
 * or the end of the bytes if the entries reach just that far. Otherwise 0. */
static size_t first_sample(rf_bytes bytes, rf_bytes *members) {
    rf_tar_key key;
    rf_tar_entry entry;
    size_t at = 0;
    for (*members = (rf_bytes){0}; at < bytes.size; at += rf_tar_entry_size(&entry)) {
        if (rf_tar_parse((rf_bytes){bytes.data + at, bytes.size - at}, &entry) != RF_TAR_SOUND)
            return 0;
        if (!entry.key.size)
            continue;
        if (!members->data) {
            members->data = bytes.data + at;
            rf_tar_key_set(&key, entry.key);
        } else if (!rf_tar_key_is(&key, entry.key)) {
            return at;
        }
        members->size = at + rf_tar_entry_size(&entry) - (members->data - bytes.data);
    }
    return at == bytes.size && members->data ? at : 0;
}

/* Zeros in a frame may be an archive's end or damage, and only `measure` can tell which. */
static bool unframe(rf_bytes frame, rf_bytes *payload) {
    return frame.size && first_sample(frame, payload) == frame.size;
}

static size_t skim(rf_bytes bytes) {
    size_t size = first_sample(bytes, &(rf_bytes){0});
    return size < bytes.size ? size : 0;
}

static rf_status fail_at_stop(rf_stream *stream, const rf_tar_sample *sample, rf_error *error) {
    bool at_end = !rf_stream_reaches(stream, sample->next + 2 * RF_TAR_BLOCK);
    if (sample->stop == RF_AT_BAD_HEADER)
        rf_fail(error, RF_CORRUPT_RECORD, "%s, at offset %" PRIu64, sample->fault,
                sample->bad_block);
    else if (sample->stop == RF_AT_ZEROS && !at_end)
        rf_fail(error, RF_CORRUPT_RECORD,
                "expected a tar header or the archive's end, and found zeros, at offset %" PRIu64,
                sample->next);
    else if (rf_stream_fault(stream))
        rf_fail_cut(stream, sample->next, error);
    else if (sample->stop == RF_AT_OVERRUN)
        rf_fail(error, RF_CORRUPT_RECORD,
                "a member claims %" PRIu64 " bytes, which go %" PRIu64
                " past the end of the file: that is cut short, or the size is wrong",
                sample->last_size, sample->next - stream->size);
    else
        rf_fail(error, RF_CORRUPT_RECORD,
                "the file ends without the two blocks of zeros that end a tar archive: it is cut "
                "short, or its writer was never closed");
    if (sample->count)
        rf_error_append(error, "; the sample '%.*s' may have lost a member or bytes",
                        (int)RF_MIN(sample->key.size, 200), (const char *)sample->key.data);
    return RF_CORRUPT_RECORD;
}

static rf_status frame_sample(const rf_tar_sample *sample, uint64_t end, rf_frame *frame) {
    frame->payload_start = sample->start;
    frame->payload_size = sample->end - sample->start;
    frame->end = end;
    return RF_OK;
}

static rf_status measure(rf_stream *stream, uint64_t max_payload, rf_frame *frame,
                         rf_error *error) {
    uint64_t reach = RF_MAX(RF_MIN(max_payload, RF_NOWHERE / 2), RF_SEARCH_LIMIT);
    uint64_t limit = stream->compressed ? frame->start + reach : RF_NOWHERE;
    rf_tar_sample sample;
    for (uint64_t from = frame->start;;) {
        rf_tar_walk(stream, from, limit, &sample);
        if (sample.stop == RF_AT_NEXT_SAMPLE)
            return frame_sample(&sample, sample.next, frame);
        if (sample.stop == RF_AT_LIMIT) {
            frame->payload_size = sample.next - frame->start;
            frame->end = RF_NOWHERE;
            return RF_OK;
        }
        if (sample.stop != RF_AT_ZEROS || sample.next == from ||
            (from = rf_tar_end_of_archive(stream, &sample)) == RF_NOWHERE)
            break;
        if (sample.count)
            return frame_sample(&sample, from, frame);
        if (rf_stream_ends_at(stream, from) && !rf_stream_fault(stream))
            return RF_END;
    }
    /* Damage that spares the sample is the next record. */
    if (sample.count && rf_tar_is_spared(stream, &sample))
        return frame_sample(&sample, sample.stop == RF_AT_ZEROS ? sample.next : sample.end, frame);
    return fail_at_stop(stream, &sample, error);
}

static rf_status read_payload(rf_stream *stream, const rf_frame *frame, uint8_t *payload,
                              rf_error *error) {
    (void)error;
    rf_stream_copy(stream, frame->payload_start, payload, frame->payload_size);
    return RF_OK;
}

/* A payload has its headers already. The archive's end is the writer's to add. */
static size_t encode(rf_bytes payload, uint8_t *into) {
    if (into)
        memcpy(into, payload.data, payload.size);
    return payload.size;
}

const rf_container rf_webdataset = {
    .name = "webdataset",
    .title = "WebDataset",
    .has_end_marker = true,
    .begins = rf_tar_begins,
    .unframe = unframe,
    .measure = measure,
    .read = read_payload,
    .encode = encode,
    .skim = skim,
    .recover = rf_tar_recover,
};
