#include "records/io/crc32c.h"

#include "core/cpu.h"
#include "records/io/crc32c_kernels.h"

#define POLYNOMIAL 0x82F63B78u

/* [k][b]: the register after byte b and then k zeros. */
static uint32_t by_byte[8][256];
/* [k][b]: what byte k of the register becomes after a lane of zeros, if it is b. */
static uint32_t by_lane[4][256];

static uint32_t crc32c_plain(uint32_t state, const uint8_t *at, size_t size) {
    for (; size >= 8; at += 8, size -= 8) {
        uint64_t word = rf_load_u64(at) ^ state;
        state = 0;
        for (int k = 0; k < 8; k++)
            state ^= by_byte[7 - k][word >> 8 * k & 0xFF];
    }
    for (; size; at++, size--)
        state = by_byte[0][(state ^ *at) & 0xFF] ^ state >> 8;
    return state;
}

__attribute__((constructor)) static void fill_tables(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t state = byte;
        for (int k = 0; k < 8; k++) {
            for (int bit = 0; bit < 8; bit++)
                state = state >> 1 ^ (state & 1 ? POLYNOMIAL : 0);
            by_byte[k][byte] = state;
        }
    }
    static const uint8_t zeros[RF_CRC_LANE];
    for (int k = 0; k < 4; k++)
        for (uint32_t byte = 0; byte < 256; byte++)
            by_lane[k][byte] = crc32c_plain(byte << 8 * k, zeros, sizeof zeros);
}

uint32_t rf_crc32c_skip_lane(uint32_t state) {
    return by_lane[0][state & 0xFF] ^ by_lane[1][state >> 8 & 0xFF] ^
           by_lane[2][state >> 16 & 0xFF] ^ by_lane[3][state >> 24];
}

uint32_t rf_crc32c(uint32_t crc, rf_bytes bytes) {
#if defined(__x86_64__)
    if (rf_cpu_has(RF_CPU_CRC32))
        return ~rf_crc32c_sse42(~crc, bytes.data, bytes.size);
#elif defined(__aarch64__)
    if (rf_cpu_has(RF_CPU_CRC32))
        return ~rf_crc32c_armv8(~crc, bytes.data, bytes.size);
#endif
    return ~crc32c_plain(~crc, bytes.data, bytes.size);
}

uint32_t rf_crc32c_of_word(uint64_t word) {
#if defined(__x86_64__)
    if (rf_cpu_has(RF_CPU_CRC32))
        return rf_crc32c_of_word_sse42(word);
#elif defined(__aarch64__)
    if (rf_cpu_has(RF_CPU_CRC32))
        return rf_crc32c_of_word_armv8(word);
#endif
    return ~crc32c_plain(~0u, (const uint8_t *)&word, sizeof word);
}

/* The number enters the register whole, and 64 shifts follow. Each can be undone, because the
 * polynomial's top bit shows whether it was added. */
uint32_t rf_crc32c_preimage(uint32_t crc) {
    uint32_t state = ~crc;
    for (int bit = 0; bit < 64; bit++)
        state = state >> 31 ? (state ^ POLYNOMIAL) << 1 | 1 : state << 1;
    return ~state;
}
