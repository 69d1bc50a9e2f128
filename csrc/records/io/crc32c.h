/* CRC-32C (Castagnoli), as TFRecord uses it. */
#pragma once

#include "core/bytes.h"

/* The CRC of the bytes that gave `crc`, followed by `bytes`. Start from 0. */
uint32_t rf_crc32c(uint32_t crc, rf_bytes bytes);

/* The one number below 2^32 whose eight little-endian bytes have this CRC. */
uint32_t rf_crc32c_preimage(uint32_t crc);

/* The CRC of the eight bytes of `word`. */
uint32_t rf_crc32c_of_word(uint64_t word);
