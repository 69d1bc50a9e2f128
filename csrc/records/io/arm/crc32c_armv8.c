#include "records/io/crc32c_kernels.h"

#if defined(__aarch64__)

/* Before version 16, Clang's arm_acle.h hides these unless the whole file is built for them. */
#if defined(__clang__)
#define ARMV8_CRC __attribute__((target("crc")))
#define __crc32cd __builtin_arm_crc32cd
#define __crc32cb __builtin_arm_crc32cb
#else
#include <arm_acle.h>
#define ARMV8_CRC __attribute__((target("+crc")))
#endif

static ARMV8_CRC uint64_t add_word(uint64_t state, uint64_t word) {
    return __crc32cd(state, word);
}

static ARMV8_CRC uint32_t add_byte(uint32_t state, uint8_t byte) {
    return __crc32cb(state, byte);
}

ARMV8_CRC uint32_t rf_crc32c_armv8(uint32_t state, const uint8_t *at, size_t size) {
    return rf_crc32c_in_lanes(state, at, size, add_word, add_byte);
}

ARMV8_CRC uint32_t rf_crc32c_of_word_armv8(uint64_t word) {
    return ~add_word(~0u, word);
}
#endif
