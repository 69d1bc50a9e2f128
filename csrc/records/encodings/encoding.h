/* The ways in which a byte string can hold an array. A new one is an rf_encoding, listed in
 * encoding.c. Messages continue a sentence that names the string.
 *
 * A small string can stand for a huge array. So a decoding counts all its output, writes only what
 * it has room for, and gives up past a limit: the caller can learn the size before it takes memory.
 */
#pragma once

#include "core/arena.h"
#include "core/bytes.h"

/* What the strings of one feature are to make together. */
typedef struct {
    const char *dtype; /* NumPy's name, or "bytes". */
    size_t item_size;  /* 0 for strings. */
    rf_bytes sides;    /* Each is an int64, and may be unaligned. The first may be -1, for any. */
} rf_array_form;

/* One pass over some strings, whose results are joined. Start the members after `most` at zero. */
typedef struct {
    rf_array_form form;
    uint32_t max_nesting;
    rf_arena *scratch;

    /* Numbers are little-endian. A string is its size in 8 unaligned bytes, then its bytes. */
    uint8_t *into;
    size_t room;
    size_t most; /* Below 2^62. Once `size` exceeds it, the pass is over and `size` is not exact. */

    size_t size; /* If it exceeds `room`, what was written is of no use. */
    size_t string_count;
    void *state; /* The encoding's own, in `scratch`. */
} rf_decoding;

typedef struct {
    const char *name;
    rf_status (*decode)(rf_decoding *decoding, rf_bytes string, rf_error *error);
    bool states_size; /* A pass with no room then costs next to nothing. */
} rf_encoding;

extern const rf_encoding rf_zlib_encoding, rf_tensor_encoding;

/* NULL for a name that is not in the table. */
const rf_encoding *rf_encoding_named(const char *name);
