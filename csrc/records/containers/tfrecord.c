#include "records/containers/tfrecord.h"

static bool unframe(rf_bytes frame, rf_bytes *payload) {
    if (!rf_tfrecord_begins(frame) || rf_tfrecord_end(0, rf_load_u64(frame.data)) != frame.size)
        return false;
    *payload = (rf_bytes){frame.data + RF_TFRECORD_HEADER, frame.size - RF_TFRECORD_FRAMING};
    return rf_mask_crc(rf_crc32c(0, *payload)) == rf_load_u32(frame.data + frame.size - 4);
}

static size_t skim(rf_bytes bytes) {
    if (!rf_tfrecord_begins(bytes))
        return 0;
    uint64_t end = rf_tfrecord_end(0, rf_load_u64(bytes.data));
    return end < bytes.size && rf_tfrecord_begins((rf_bytes){bytes.data + end, bytes.size - end})
               ? end
               : 0;
}

static rf_status measure(rf_stream *stream, uint64_t max_payload, rf_frame *frame,
                         rf_error *error) {
    (void)max_payload;
    rf_bytes header = rf_stream_peek(stream, frame->start, RF_TFRECORD_HEADER);
    if (header.size < RF_TFRECORD_HEADER)
        return rf_fail_cut(stream, frame->start + RF_TFRECORD_FRAMING, error);
    if (!rf_tfrecord_begins(header))
        return rf_fail(error, RF_CORRUPT_RECORD, "%s",
                       rf_load_u64(header.data) || rf_load_u32(header.data + 8)
                           ? "the length does not match its checksum"
                           : "expected a record header, and found zeros");
    frame->payload_size = rf_load_u64(header.data);
    frame->end = rf_tfrecord_end(frame->start, frame->payload_size);
    return RF_OK;
}

static rf_status read_payload(rf_stream *stream, const rf_frame *frame, uint8_t *payload,
                              rf_error *error) {
    rf_stream_copy(stream, frame->start + RF_TFRECORD_HEADER, payload, frame->payload_size);
    rf_bytes stored = rf_stream_peek(stream, frame->end - 4, 4);
    if (stored.size < 4 || stream->failure.status != RF_OK ||
        rf_mask_crc(rf_crc32c(0, (rf_bytes){payload, frame->payload_size})) !=
            rf_load_u32(stored.data))
        return rf_fail(error, RF_CORRUPT_RECORD, "the payload does not match its checksum");
    return RF_OK;
}

static uint8_t *put_checked(rf_bytes bytes, uint8_t *into) {
    uint32_t crc = rf_mask_crc(rf_crc32c(0, bytes));
    memcpy(into, bytes.data, bytes.size);
    memcpy(into + bytes.size, &crc, sizeof crc);
    return into + bytes.size + sizeof crc;
}

static size_t encode(rf_bytes payload, uint8_t *into) {
    uint64_t length = payload.size;
    if (into)
        put_checked(payload, put_checked((rf_bytes){(const uint8_t *)&length, 8}, into));
    return payload.size + RF_TFRECORD_FRAMING;
}

const rf_container rf_tfrecord = {
    .name = "tfrecord",
    .title = "TFRecord",
    .begins = rf_tfrecord_begins,
    .unframe = unframe,
    .measure = measure,
    .read = read_payload,
    .encode = encode,
    .confirm = rf_tfrecord_confirm,
    .skim = skim,
    .recover = rf_tfrecord_recover,
};
