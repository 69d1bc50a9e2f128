/* TensorFlow's TFRecord. A record is laid out as
 *     u64 length | masked CRC of the length | payload | masked CRC of the payload */
#pragma once

#include "records/containers/container.h"
#include "records/io/crc32c.h"

enum { RF_TFRECORD_HEADER = 12, RF_TFRECORD_FRAMING = 16 };

#define RF_CRC_MASK_DELTA 0xA282EAD8u

static inline uint32_t rf_mask_crc(uint32_t crc) {
    return (crc >> 15 | crc << 17) + RF_CRC_MASK_DELTA;
}

static inline uint32_t rf_unmask_crc(uint32_t masked) {
    uint32_t rotated = masked - RF_CRC_MASK_DELTA;
    return rotated << 15 | rotated >> 17;
}

static inline bool rf_tfrecord_begins(rf_bytes bytes) {
    return bytes.size >= RF_TFRECORD_HEADER &&
           rf_mask_crc(rf_crc32c_of_word(rf_load_u64(bytes.data))) == rf_load_u32(bytes.data + 8);
}

/* Capped, so that no length can make an offset wrap around. */
static inline uint64_t rf_tfrecord_end(uint64_t start, uint64_t length) {
    return start + RF_TFRECORD_FRAMING + RF_MIN(length, UINT64_C(1) << 62);
}

rf_status rf_tfrecord_confirm(rf_stream *stream, rf_frame *frame, rf_error *error);
uint64_t rf_tfrecord_recover(rf_stream *stream, uint64_t start, uint64_t limit);
