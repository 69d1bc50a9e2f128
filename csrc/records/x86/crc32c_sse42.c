#include "records/crc32c_kernels.h"

#if defined(__x86_64__)
#include <nmmintrin.h>

__attribute__((target("sse4.2"))) uint32_t rf_crc32c_sse42(uint32_t state, const uint8_t *at,
                                                           size_t size) {
    for (; size >= 3 * RF_CRC_LANE; at += 3 * RF_CRC_LANE, size -= 3 * RF_CRC_LANE) {
        uint64_t first = state, second = 0, third = 0;
        for (size_t i = 0; i < RF_CRC_LANE; i += 8) {
            first = _mm_crc32_u64(first, rf_load_u64(at + i));
            second = _mm_crc32_u64(second, rf_load_u64(at + RF_CRC_LANE + i));
            third = _mm_crc32_u64(third, rf_load_u64(at + 2 * RF_CRC_LANE + i));
        }
        state = rf_crc32c_skip_lane(rf_crc32c_skip_lane(first) ^ second) ^ third;
    }
    uint64_t wide = state;
    for (; size >= 8; at += 8, size -= 8)
        wide = _mm_crc32_u64(wide, rf_load_u64(at));
    state = wide;
    for (; size; at++, size--)
        state = _mm_crc32_u8(state, *at);
    return state;
}
#endif
