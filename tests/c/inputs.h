/* Repeatable random inputs, in memory that faults when it is overrun. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "../fuzz/require.h"
#include "core/bytes.h"
#include "core/random.h"

static rf_random generator;

/* Both ends are included. */
static inline int32_t between(int32_t low, int32_t high) {
    return low + (int32_t)rf_random_below(&generator, high - low + 1);
}

static inline float uniform(double low, double high) {
    return (float)rf_random_uniform(&generator, low, high);
}

static struct {
    uint8_t *pages;
    size_t size;
} mappings[64];
static size_t mapping_count;

/* Random bytes that touch an inaccessible page: mostly at their end, sometimes at their start. */
static inline void *guarded(size_t size) {
    size_t page = sysconf(_SC_PAGESIZE), room = rf_round_up(RF_MAX(size, 1), page);
    uint8_t *pages = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED && mprotect(pages + page, room, PROT_READ | PROT_WRITE) == 0);
    REQUIRE(mapping_count < sizeof mappings / sizeof *mappings);
    mappings[mapping_count].pages = pages;
    mappings[mapping_count++].size = room + 2 * page;

    uint8_t *bytes = pages + page + (between(0, 3) ? room - size : 0);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)between(0, 255);
    return bytes;
}

static inline void *guarded_copy(const void *bytes, size_t size) {
    return memcpy(guarded(size), bytes, size);
}

static inline void free_guarded(void) {
    for (; mapping_count; mapping_count--)
        munmap(mappings[mapping_count - 1].pages, mappings[mapping_count - 1].size);
}
