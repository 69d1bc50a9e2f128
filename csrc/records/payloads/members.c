#include "records/payloads/members.h"

#include <stdlib.h>

#include "records/containers/tar_entry.h"

enum { USUAL_COUNT = 8, MOST_SHOWN = 100 };

static const rf_bytes KEY_NAME = {(const uint8_t *)"__key__", sizeof "__key__" - 1};

#define SHOWN(bytes) (int)RF_MIN((bytes).size, MOST_SHOWN), (const char *)(bytes).data

static int compare(const void *first, const void *second) {
    rf_bytes a = ((const rf_member *)first)->extension, b = ((const rf_member *)second)->extension;
    for (size_t i = 0; i < RF_MIN(a.size, b.size); i++)
        if (rf_tar_lower(a.data[i]) != rf_tar_lower(b.data[i]))
            return rf_tar_lower(a.data[i]) - rf_tar_lower(b.data[i]);
    return (a.size > b.size) - (a.size < b.size);
}

/* Room doubles each time that the count reaches a power of two. */
static bool add(rf_members *members, rf_member member, rf_arena *scratch) {
    size_t count = members->count;
    if (!count || (count >= USUAL_COUNT && !(count & (count - 1)))) {
        rf_member *items = rf_arena_alloc(scratch, RF_MAX(2 * count, USUAL_COUNT) * sizeof *items);
        if (!items)
            return false;
        members->items = count ? memcpy(items, members->items, count * sizeof *items) : items;
    }
    members->items[members->count++] = member;
    return true;
}

static rf_status add_entry(rf_members *members, const rf_tar_entry *entry, const uint8_t *start,
                           rf_arena *scratch, rf_error *error) {
    if (!members->count) {
        uint8_t *key = rf_arena_alloc(scratch, entry->key.size);
        if (!key || !add(members, (rf_member){KEY_NAME, {key, entry->key.size}}, scratch))
            return rf_arena_failure(scratch, error);
        memcpy(key, entry->key.data, entry->key.size);
    }
    rf_bytes key = members->items[0].data;
    if (key.size != entry->key.size || memcmp(key.data, entry->key.data, key.size) != 0)
        return rf_fail(
            error, RF_BAD_SCHEMA,
            "the payload is not one WebDataset sample: it has the keys '%.*s' and '%.*s'",
            SHOWN(key), SHOWN(entry->key));
    if (entry->is_sparse)
        return rf_fail(error, RF_BAD_SCHEMA,
                       "'%.*s' is stored as a sparse file; make the tar without --sparse",
                       SHOWN(entry->name));
    rf_member member = {entry->extension, {start + entry->header_size, entry->size}};
    return add(members, member, scratch) ? RF_OK : rf_arena_failure(scratch, error);
}

static rf_status fail_not_sample(const char *reason, rf_error *error) {
    return rf_fail(error, RF_BAD_SCHEMA, "the payload is not a WebDataset sample: %s", reason);
}

rf_status rf_members_parse(rf_bytes payload, rf_arena *scratch, rf_members *members,
                           rf_error *error) {
    *members = (rf_members){0};
    rf_tar_entry entry;
    for (size_t at = 0; at < payload.size; at += rf_tar_entry_size(&entry)) {
        rf_bytes rest = {payload.data + at, payload.size - at};
        rf_tar_verdict verdict = rf_tar_parse(rest, &entry);
        if (verdict == RF_TAR_BAD)
            return fail_not_sample(entry.fault, error);
        if (verdict == RF_TAR_SHORT || rf_tar_entry_size(&entry) > rest.size)
            return fail_not_sample("it ends inside a tar header or a member's blocks", error);
        if (entry.key.size)
            RF_TRY(add_entry(members, &entry, rest.data, scratch, error));
    }
    if (!members->count)
        return fail_not_sample("it has no file that is named like KEY.EXTENSION", error);
    rf_bytes key = members->items[0].data;
    qsort(members->items, members->count, sizeof *members->items, compare);
    for (const rf_member *each = members->items + 1; each < members->items + members->count; each++)
        if (compare(each - 1, each) == 0)
            return rf_fail(error, RF_BAD_SCHEMA,
                           "the sample '%.*s' has '%.*s' twice; give each sample a key of its own",
                           SHOWN(key), SHOWN(each->extension));
    return RF_OK;
}

static const rf_member *find(const rf_members *members, rf_bytes extension) {
    rf_member wanted = {.extension = extension};
    return bsearch(&wanted, members->items, members->count, sizeof wanted, compare);
}

const rf_member *rf_members_find(const rf_members *members, rf_bytes names) {
    const rf_member *found = find(members, names); /* An extension may itself have a ";". */
    for (size_t start = 0, end; !found && start < names.size; start = end + 1) {
        for (end = start; end < names.size && names.data[end] != ';';)
            end++;
        found = find(members, (rf_bytes){names.data + start, end - start});
    }
    return found;
}

void rf_members_list(const rf_members *members, rf_error *error) {
    const rf_member *key = find(members, KEY_NAME);
    rf_error_append(error, "; the sample '%.*s' has", SHOWN(key->data));
    size_t listed = 0;
    for (const rf_member *each = members->items; each < members->items + members->count; each++) {
        if (strlen(error->message) > RF_MESSAGE_SIZE - 2 * MOST_SHOWN) {
            rf_error_append(error, " and more");
            return;
        }
        if (each != key)
            rf_error_append(error, "%s '%.*s'", listed++ ? "," : "", SHOWN(each->extension));
    }
}
