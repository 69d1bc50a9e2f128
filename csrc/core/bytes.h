/* Borrowed byte ranges, and unaligned little-endian access to them. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == 8,
               "recfeed needs a 64-bit little-endian machine");

#define RF_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RF_MAX(a, b) ((a) > (b) ? (a) : (b))

typedef struct {
    const uint8_t *data;
    size_t size;
} rf_bytes;

static inline uint32_t rf_load_u32(const uint8_t *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint64_t rf_load_u64(const uint8_t *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline float rf_load_f32(const uint8_t *at) {
    float value;
    memcpy(&value, at, sizeof value);
    return value;
}

/* `unit` is a power of two. */
static inline size_t rf_round_up(size_t size, size_t unit) {
    return (size + unit - 1) & ~(unit - 1);
}
