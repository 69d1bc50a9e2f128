/* What the CRC-32C kernels share. They work on the bare register, without the inversions. */
#pragma once

#include "core/bytes.h"

/* The CRC instruction takes up to three cycles but can start every cycle, so hardware kernels run
 * three lanes of this many bytes side by side and then join them. */
enum { RF_CRC_LANE = 1024 };

/* The register after RF_CRC_LANE more bytes of zeros. */
uint32_t rf_crc32c_skip_lane(uint32_t state);

uint32_t rf_crc32c_sse42(uint32_t state, const uint8_t *at, size_t size);
uint32_t rf_crc32c_armv8(uint32_t state, const uint8_t *at, size_t size);

uint32_t rf_crc32c_of_word_sse42(uint64_t word);
uint32_t rf_crc32c_of_word_armv8(uint64_t word);

/* A hardware kernel, given its instructions. The register is held in 64 bits because x86 would
 * otherwise spend a move on widening it at every step. */
static inline __attribute__((always_inline)) uint32_t
rf_crc32c_in_lanes(uint64_t state, const uint8_t *at, size_t size,
                   uint64_t add_word(uint64_t, uint64_t), uint32_t add_byte(uint32_t, uint8_t)) {
    /* The odd bytes go first, as a word that starts with zeros: a loop over them would mispredict.
     * Zeros leave an empty register empty, so the state is added to the bytes instead. */
    if (size > 8) {
        size_t odd = size % 8;
        state = add_word(0, (rf_load_u64(at) ^ state) << (63 - 8 * odd) << 1) ^ state >> 8 * odd;
        at += odd, size -= odd;
    }
    for (; size >= 3 * RF_CRC_LANE; at += 3 * RF_CRC_LANE, size -= 3 * RF_CRC_LANE) {
        uint64_t first = state, second = 0, third = 0;
        for (size_t i = 0; i < RF_CRC_LANE; i += 8) {
            first = add_word(first, rf_load_u64(at + i));
            second = add_word(second, rf_load_u64(at + RF_CRC_LANE + i));
            third = add_word(third, rf_load_u64(at + 2 * RF_CRC_LANE + i));
        }
        state = rf_crc32c_skip_lane(rf_crc32c_skip_lane(first) ^ second) ^ third;
    }
    for (; size >= 8; at += 8, size -= 8)
        state = add_word(state, rf_load_u64(at));
    for (; size; at++, size--)
        state = add_byte(state, *at);
    return state;
}
