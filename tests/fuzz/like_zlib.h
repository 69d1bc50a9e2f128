/* Holds the inflater to zlib alone: the same bytes, and then the same fault or none. */
#pragma once

#include <zlib.h>

#include "records/io/inflate.h"
#include "require.h"

enum { MOST_INFLATED = 4 << 20 };

/* Returns the fault. Stops without one at MOST_INFLATED. */
static inline const char *inflate_by_zlib(rf_bytes packed, uint8_t *into, size_t *size) {
    z_stream z = {.next_in = (uint8_t *)packed.data, .avail_in = packed.size};
    z.next_out = into, z.avail_out = MOST_INFLATED;
    REQUIRE(inflateInit2(&z, MAX_WBITS + 32) == Z_OK);
    int result;
    while ((result = inflate(&z, Z_NO_FLUSH)) == Z_STREAM_END) {
        while (z.avail_in && !*z.next_in)
            z.next_in++, z.avail_in--;
        if (!z.avail_in)
            break;
        inflateReset(&z);
    }
    *size = z.next_out - into;
    const char *fault = result == Z_STREAM_END                    ? NULL
                        : result == Z_OK || result == Z_BUF_ERROR ? "it is cut short"
                        : z.msg                                   ? z.msg
                                                                  : "it needs a dictionary";
    inflateEnd(&z);
    return fault;
}

typedef struct {
    rf_bytes packed;
    bool flaky, failed;
} packed_file;

/* A flaky file fails every other read. */
static inline rf_status fetch_packed(void *context, uint64_t offset, uint8_t *into, size_t size,
                                     rf_error *error) {
    packed_file *file = context;
    REQUIRE(offset + size <= file->packed.size);
    if (file->flaky && (file->failed = !file->failed)) {
        memset(into, 0xAA, size);
        return error->status = RF_OS_ERROR;
    }
    memcpy(into, file->packed.data + offset, size);
    return RF_OK;
}

/* Reads `step` bytes at a time. Returns the fault. */
static inline const char *require_like_zlib(rf_bytes packed, size_t step, bool flaky) {
    static uint8_t expected[MOST_INFLATED], found[MOST_INFLATED];
    static rf_arena arena;
    size_t expected_size, size = 0;
    const char *fault = inflate_by_zlib(packed, expected, &expected_size);

    rf_file file;
    packed_file source = {packed, flaky, false};
    rf_file_open_remote(&file, packed.size, 0, fetch_packed, &source);
    rf_error error;
    rf_inflater *inflater;
    rf_arena_reset(&arena);
    REQUIRE(rf_inflater_new(&file, &arena, &inflater, &error) == RF_OK);
    for (rf_status status = RF_OK; status != RF_END && size < MOST_INFLATED;) {
        size_t room = RF_MIN(step, MOST_INFLATED - size);
        status = rf_inflater_read(inflater, found + size, room, &size, &error);
        REQUIRE(status == RF_OK || status == RF_END || (flaky && status == RF_OS_ERROR));
    }
    REQUIRE(size == expected_size && memcmp(found, expected, size) == 0);
    const char *own = rf_inflater_fault(inflater);
    if (size < MOST_INFLATED)
        REQUIRE(own && fault ? strcmp(own, fault) == 0 : own == fault);
    return fault;
}
