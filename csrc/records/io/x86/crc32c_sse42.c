#include "records/io/crc32c_kernels.h"

#if defined(__x86_64__)
#include <nmmintrin.h>

#define SSE42 __attribute__((target("sse4.2")))

static SSE42 uint64_t add_word(uint64_t state, uint64_t word) {
    return _mm_crc32_u64(state, word);
}

static SSE42 uint32_t add_byte(uint32_t state, uint8_t byte) {
    return _mm_crc32_u8(state, byte);
}

SSE42 uint32_t rf_crc32c_sse42(uint32_t state, const uint8_t *at, size_t size) {
    return rf_crc32c_in_lanes(state, at, size, add_word, add_byte);
}

SSE42 uint32_t rf_crc32c_of_word_sse42(uint64_t word) {
    return ~add_word(~0u, word);
}
#endif
