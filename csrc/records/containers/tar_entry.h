/* One entry of a tar archive: a header of 512 bytes, after any pax or GNU headers that extend it,
 * and then data that is padded to a whole block. Its name says which WebDataset sample it is in. */
#pragma once

#include <stdbool.h>

#include "core/bytes.h"

enum {
    RF_TAR_BLOCK = 512,
    RF_TAR_MAGIC_OFFSET = 257,
    RF_TAR_LONGEST_NAME = 4096,
};

#define RF_TAR_MAGIC "ustar"

typedef enum {
    RF_TAR_SOUND,
    RF_TAR_SHORT, /* The bytes end before the headers do. */
    RF_TAR_BAD,
} rf_tar_verdict;

/* Its names borrow from the bytes that were parsed, or from `joined`, so it cannot be copied. */
typedef struct {
    /* Where the data starts. After RF_TAR_SHORT, the bytes that are needed to go on, and after
     * RF_TAR_BAD, where the block at fault starts. */
    size_t header_size;
    uint64_t size;
    const char *fault; /* After RF_TAR_BAD. */

    rf_bytes name;
    rf_bytes key;       /* Empty unless the entry is a member of a sample. */
    rf_bytes extension; /* In the letter case of the name. Never in `joined`. */
    bool is_file;
    bool is_sparse;
    bool name_may_be_cut; /* It looks like the stand-in for a name that an extension would give. */
    uint8_t joined[256];
} rf_tar_entry;

/* Whether `bytes` begin with a header whose magic and checksum are right. */
bool rf_tar_begins(rf_bytes bytes);

/* Whether `bytes` begin with what was a header before some of it changed. */
bool rf_tar_resembles_header(rf_bytes bytes);

/* Reads the headers that `bytes` begin with. The data need not be there. */
rf_tar_verdict rf_tar_parse(rf_bytes bytes, rf_tar_entry *entry);

/* Takes whatever name and size one block holds, however damaged it is. */
void rf_tar_parse_damaged(const uint8_t *block, rf_tar_entry *entry);

static inline uint64_t rf_tar_entry_size(const rf_tar_entry *entry) {
    return entry->header_size + rf_round_up(entry->size, RF_TAR_BLOCK);
}

/* Extensions are compared in lower case. */
static inline uint8_t rf_tar_lower(uint8_t letter) {
    return letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter;
}

/* The key of a sample, kept while the bytes that it came from move on. */
typedef struct {
    size_t size;
    uint8_t data[RF_TAR_LONGEST_NAME];
} rf_tar_key;

static inline void rf_tar_key_set(rf_tar_key *key, rf_bytes bytes) {
    memcpy(key->data, bytes.data, key->size = bytes.size);
}

static inline bool rf_tar_key_is(const rf_tar_key *key, rf_bytes bytes) {
    return bytes.size && key->size == bytes.size && memcmp(key->data, bytes.data, bytes.size) == 0;
}
