/* A string that is one zlib stream and nothing else, as TFDS writes them. */
#include <isa-l/igzip_lib.h>
#include <zlib.h>

#include "records/encodings/encoding.h"

enum {
    SPILL_SIZE = 128 << 10, /* Well above the 32 KiB of history that zlib copies after each call. */
    MOST_AT_ONCE = 1 << 30, /* zlib's sizes have 32 bits. */
    CHECKSUM_SIZE = 4,
};

typedef struct {
    z_stream z;
    uint8_t *spill; /* Takes the output that is only counted. */
} string_inflater;

static void *allocate(void *arena, unsigned count, unsigned size) {
    return rf_arena_alloc(arena, (size_t)count * size);
}

static void leave_to_arena(void *arena, void *memory) {
    (void)arena, (void)memory;
}

/* NULL if the arena has no room. */
static string_inflater *ready_inflater(rf_decoding *decoding) {
    string_inflater *ready = decoding->state;
    if (ready) {
        inflateReset(&ready->z);
        return ready;
    }
    if (!(ready = rf_arena_alloc(decoding->scratch, sizeof *ready)))
        return NULL;
    *ready = (string_inflater){
        .z = {.zalloc = allocate, .zfree = leave_to_arena, .opaque = decoding->scratch}};
    if (inflateInit(&ready->z) != Z_OK)
        return NULL;
    inflateValidate(&ready->z, false); /* ISA-L has a much faster Adler-32. */
    return decoding->state = ready;
}

/* False if the arena has no room. */
static bool aim_output(rf_decoding *decoding, string_inflater *inflater) {
    z_stream *z = &inflater->z;
    if (decoding->size < decoding->room) {
        z->next_out = decoding->into + decoding->size;
        z->avail_out = RF_MIN(decoding->room - decoding->size, MOST_AT_ONCE);
        return true;
    }
    if (!inflater->spill)
        inflater->spill = rf_arena_alloc(decoding->scratch, SPILL_SIZE);
    z->next_out = inflater->spill;
    z->avail_out = SPILL_SIZE;
    return inflater->spill;
}

static rf_status fail_stream(const char *reason, rf_error *error) {
    return rf_fail(error, RF_BAD_SCHEMA, "is not a sound zlib stream: %s", reason);
}

static rf_status inflate_string(rf_decoding *decoding, rf_bytes string, rf_error *error) {
    string_inflater *inflater = ready_inflater(decoding);
    if (!inflater)
        return rf_arena_failure(decoding->scratch, error);
    z_stream *z = &inflater->z;
    const uint8_t *end = string.data + string.size;
    z->next_in = (uint8_t *)string.data;
    uint32_t checksum = 1;
    for (int result = Z_OK; result != Z_STREAM_END;) {
        if (!aim_output(decoding, inflater))
            return rf_arena_failure(decoding->scratch, error);
        const uint8_t *output = z->next_out;
        z->avail_in = RF_MIN(end - z->next_in, MOST_AT_ONCE);
        result = inflate(z, Z_FINISH);
        decoding->size += z->next_out - output;
        if (decoding->size > decoding->most)
            return RF_OK;
        checksum = isal_adler32(checksum, output, z->next_out - output);
        if (result == Z_MEM_ERROR)
            return rf_arena_failure(decoding->scratch, error);
        if (result == Z_DATA_ERROR || result == Z_NEED_DICT)
            return fail_stream(z->msg ? z->msg : "it needs a dictionary", error);
        if (result != Z_STREAM_END && z->avail_out && z->next_in == end)
            return fail_stream("it is cut short", error);
    }
    if (__builtin_bswap32(rf_load_u32(z->next_in - CHECKSUM_SIZE)) != checksum)
        return fail_stream("incorrect data check", error);
    if (z->next_in != end)
        return rf_fail(error, RF_BAD_SCHEMA, "has %zu bytes after the end of its zlib stream",
                       (size_t)(end - z->next_in));
    return RF_OK;
}

static rf_status decode(rf_decoding *decoding, rf_bytes string, rf_error *error) {
    if (decoding->form.item_size)
        return inflate_string(decoding, string, error);
    size_t start = decoding->size += sizeof(size_t);
    RF_TRY(inflate_string(decoding, string, error));
    size_t size = decoding->size - start;
    if (decoding->size <= decoding->room)
        memcpy(decoding->into + start - sizeof size, &size, sizeof size);
    decoding->string_count++;
    return RF_OK;
}

const rf_encoding rf_zlib_encoding = {"zlib", decode, .states_size = false};
