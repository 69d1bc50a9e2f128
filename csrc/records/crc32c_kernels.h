/* What the CRC-32C kernels share. They work on the bare register, without the inversions. */
#pragma once

#include "core/bytes.h"

/* The CRC instruction takes three cycles but can start every cycle, so hardware kernels run three
 * lanes of this many bytes side by side and then join them. */
enum { RF_CRC_LANE = 1024 };

/* The register after RF_CRC_LANE more bytes of zeros. */
uint32_t rf_crc32c_skip_lane(uint32_t state);

uint32_t rf_crc32c_sse42(uint32_t state, const uint8_t *at, size_t size);
