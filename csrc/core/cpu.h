/* Which instruction sets kernels may use. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef enum {
    RF_CPU_CRC32 = 1 << 0, /* SSE4.2, or Armv8's CRC extension. */
    RF_CPU_AVX2 = 1 << 1,  /* With BMI1, BMI2 and F16C. */
    RF_CPU_NEON = 1 << 2,
    RF_CPU_FAST_PDEP = 1 << 3, /* Only with RF_CPU_AVX2. */
    /* Also only with it. With BW, VL, VBMI and VNNI, which rules out the CPUs before Ice Lake and
     * their slower clock for wide vectors. */
    RF_CPU_AVX512 = 1 << 4,
} rf_cpu_feature;

extern __attribute__((visibility("hidden"))) atomic_uint rf_cpu_allowed;

/* False for everything when the process started with RECFEED_SIMD=0. */
static inline bool rf_cpu_has(rf_cpu_feature feature) {
    return atomic_load_explicit(&rf_cpu_allowed, memory_order_relaxed) & feature;
}

/* Allows only the features in `mask` from now on, so that tests can reach the plain twins. */
void rf_cpu_allow(unsigned mask);
