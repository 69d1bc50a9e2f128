#include "records/encodings/encoding.h"

static const rf_encoding *const ENCODINGS[] = {&rf_zlib_encoding, &rf_tensor_encoding};

const rf_encoding *rf_encoding_named(const char *name) {
    for (size_t i = 0; i < sizeof ENCODINGS / sizeof *ENCODINGS; i++)
        if (strcmp(ENCODINGS[i]->name, name) == 0)
            return ENCODINGS[i];
    return NULL;
}
