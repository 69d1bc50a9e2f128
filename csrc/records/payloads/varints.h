/* Reads and writes protobuf's packed varints. */
#pragma once

#include "records/payloads/protobuf.h"

/* Advances past up to `capacity` numbers, and returns how many. Stops early only at the end of
 * `run` or at a malformed number. May read as far as `readable_end`. */
size_t rf_decode_varints(rf_message *run, const uint8_t *readable_end, int64_t *into,
                         size_t capacity);

/* Returns the size of the output, and writes it unless `into` is NULL. `numbers` are int64, and
 * may be unaligned. */
size_t rf_encode_varints(rf_bytes numbers, uint8_t *into);
