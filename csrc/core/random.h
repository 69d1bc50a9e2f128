/* Random numbers as pure functions of a key. Saved loader state depends on every constant here. */
#pragma once

#include <stdint.h>

#define RF_GOLDEN_GAMMA 0x9E3779B97F4A7C15u

/* SplitMix64's finaliser: a bijection in which every input bit reaches every output bit. */
static inline uint64_t rf_scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9u;
    x = (x ^ x >> 27) * 0x94D049BB133111EBu;
    return x ^ x >> 31;
}

/* An independent key for each `value`. */
static inline uint64_t rf_derive_key(uint64_t key, uint64_t value) {
    return rf_scramble(rf_scramble(key + RF_GOLDEN_GAMMA) + value * RF_GOLDEN_GAMMA);
}

typedef struct {
    uint64_t state; /* Start it at a key. */
} rf_random;

static inline uint64_t rf_random_bits(rf_random *random) {
    return rf_scramble(random->state += RF_GOLDEN_GAMMA);
}

/* Uniform in [0, bound). */
static inline uint64_t rf_random_below(rf_random *random, uint64_t bound) {
    return (uint64_t)((__uint128_t)rf_random_bits(random) * bound >> 64);
}

/* Uniform in [low, high). */
static inline double rf_random_uniform(rf_random *random, double low, double high) {
    return low + (high - low) * ((double)(rf_random_bits(random) >> 11) * 0x1p-53);
}
