/* What the kernels that read varints share.
 *
 * Lengths vary at random, so a branch on each byte would mispredict, and finding each number from
 * the one before would leave the CPU waiting. So a kernel first finds the ends of many. */
#pragma once

#include "core/bytes.h"

enum { RF_VARINT_SPAN = 63, RF_VARINT_OVERREAD = 16 };

/* How many bytes must be readable for a kernel to be given `size` of them. */
static inline size_t rf_varint_reach(size_t size) {
    return RF_MAX(size + RF_VARINT_OVERREAD, size > 32 ? 64 : 32);
}

typedef struct {
    size_t count, size;
} rf_varints_taken;

/* A kernel takes some sound numbers, or none, from the start of at most RF_VARINT_SPAN bytes. */
rf_varints_taken rf_take_varints_avx2(const uint8_t *at, size_t size, int64_t *into,
                                      size_t capacity);
