#include "records/payloads/varints.h"

#include "core/cpu.h"
#include "records/payloads/varint_kernels.h"

#define STOP_BITS UINT64_C(0x8080808080808080)

/* Closes up the seven-bit groups in the bytes of `word`. */
static inline uint64_t squeeze(uint64_t word) {
    word = (word & 0x007F007F007F007F) | (word & 0x7F007F007F007F00) >> 1;
    word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2;
    return (word & 0x000000000FFFFFFF) | (word & 0x0FFFFFFF00000000) >> 4;
}

/* Bit i says that byte i of the `size` ends a number. */
static inline uint64_t find_stops(const uint8_t *at, size_t size) {
    uint64_t stops = 0;
    for (size_t i = 0; i < size; i += 8) /* The multiplication gathers the top bits in one byte. */
        stops |= ((~rf_load_u64(at + i) & STOP_BITS) * 0x0002040810204081 >> 56) << i;
    return stops & ((UINT64_C(1) << size) - 1);
}

/* Numbers are squeezed last, in a loop that vectorises. Stops at one of more than eight bytes. */
static rf_varints_taken take_varints_plain(const uint8_t *at, size_t size, int64_t *into,
                                           size_t capacity) {
    size_t count = 0, start = 0;
    for (uint64_t stops = find_stops(at, size); stops && count < capacity; stops &= stops - 1) {
        size_t stop = __builtin_ctzll(stops);
        if (stop - start >= 8)
            break;
        into[count++] =
            (int64_t)(rf_load_u64(at + start) & UINT64_MAX >> (56 - 8 * (stop - start)));
        start = stop + 1;
    }
    for (size_t i = 0; i < count; i++)
        into[i] = (int64_t)squeeze(into[i]);
    return (rf_varints_taken){count, start};
}

static inline rf_varints_taken take_varints(const uint8_t *at, size_t size, int64_t *into,
                                            size_t capacity) {
#if defined(__x86_64__)
    if (rf_cpu_has(RF_CPU_AVX2))
        return rf_take_varints_avx2(at, size, into, capacity);
#endif
    return take_varints_plain(at, size, into, capacity);
}

size_t rf_decode_varints(rf_message *run, const uint8_t *readable_end, int64_t *into,
                         size_t capacity) {
    rf_message rest = *run;
    size_t count = 0;
    while (rest.at < rest.end && count < capacity) {
        size_t size = RF_MIN((size_t)(rest.end - rest.at), RF_VARINT_SPAN);
        rf_varints_taken taken = {0};
        if (size > 2 && capacity - count > 1) {
            const uint8_t *from = rest.at;
            uint8_t padded[RF_VARINT_SPAN + RF_VARINT_OVERREAD];
            if ((size_t)(readable_end - from) < rf_varint_reach(size))
                from = memcpy(memset(padded, 0, sizeof padded), from, size);
            taken = take_varints(from, size, into + count, capacity - count);
        }
        if (!taken.count) {
            rf_message one = rest;
            uint64_t value;
            if (!rf_read_varint(&one, &value))
                break;
            into[count] = (int64_t)value;
            taken = (rf_varints_taken){1, one.at - rest.at};
        }
        count += taken.count;
        rest.at += taken.size;
    }
    run->at = rest.at;
    return count;
}

size_t rf_encode_varints(rf_bytes numbers, uint8_t *into) {
    size_t size = 0;
    for (size_t at = 0; at + 8 <= numbers.size; at += 8) {
        uint64_t value = rf_load_u64(numbers.data + at);
        do {
            if (into)
                into[size] = (value & 0x7F) | (value > 0x7F) << 7;
            size++;
        } while (value >>= 7);
    }
    return size;
}
