/* The members of a WebDataset sample, read in place from its stretch of a tar. */
#pragma once

#include "core/arena.h"
#include "core/bytes.h"

typedef struct {
    rf_bytes extension; /* In the letter case of the member's name. */
    rf_bytes data;
} rf_member;

/* Sorted by extension, whatever its case. The sample's key is among them, as "__key__". */
typedef struct {
    rf_member *items;
    size_t count;
} rf_members;

/* The members borrow from `payload` and `scratch`. Fails with RF_BAD_SCHEMA unless the payload is
 * the whole entries of just one sample, with no extension twice. */
rf_status rf_members_parse(rf_bytes payload, rf_arena *scratch, rf_members *members,
                           rf_error *error);

/* `names` is an extension, or several with ";" between them, of which the first that the sample has
 * is taken. NULL if it has none. */
const rf_member *rf_members_find(const rf_members *members, rf_bytes names);

/* Adds the sample's key and extensions to an error's message. */
void rf_members_list(const rf_members *members, rf_error *error);
