/* A WebDataset sample as a payload. A field's key names a member by its extension. A member is one
 * string, and a field that needs numbers reads it as decimal text. */
#include "pipeline/fields/field.h"
#include "records/payloads/number_text.h"
#include "records/payloads/varints.h"

enum { LONGEST_VARINT = 10, MOST_QUOTED = 24, MOST_ALTERNATIVES = 3 };

static rf_status open_sample(rf_payload *payload, rf_bytes bytes, rf_error *error) {
    payload->example = (rf_example){.payload = bytes};
    return rf_members_parse(bytes, payload->scratch, &payload->members, error);
}

static const rf_member *member_of(const rf_payload *payload, const rf_field *field) {
    return rf_members_find(&payload->members, payload->recipe->keys[field->keys[0]]);
}

/* The length of the first few names in "jpg;png;...", since an image's default key has many. */
static size_t first_alternatives(rf_bytes names) {
    size_t size = 0;
    for (int seen = 0; size < names.size; size++)
        if (names.data[size] == ';' && ++seen == MOST_ALTERNATIVES)
            break;
    return size;
}

/* Completes a message about a field's member, which so far has only its predicate. */
static rf_status blame_member(const rf_payload *payload, const rf_field *field, rf_error *error) {
    const rf_member *member = member_of(payload, field);
    rf_bytes name = member ? member->extension : payload->recipe->keys[field->keys[0]];
    size_t shown = member ? name.size : first_alternatives(name);
    rf_error predicate = *error;
    rf_fail(error, RF_BAD_SCHEMA, "the member '%.*s%s' %s", (int)RF_MIN(shown, 200),
            (const char *)name.data, shown < name.size ? ";..." : "", predicate.message);
    rf_members_list(&payload->members, error);
    if (!member && payload->members.count == 2)
        rf_error_append(error, ". A sample's files must be adjacent, as tar --sort=name puts them");
    return RF_BAD_SCHEMA;
}

static rf_status fail_not_numbers(rf_bytes text, const char *wanted, rf_error *error) {
    char quoted[MOST_QUOTED + 1] = {0};
    for (size_t i = 0; i < RF_MIN(text.size, MOST_QUOTED); i++)
        quoted[i] = text.data[i] >= ' ' && text.data[i] <= '~' ? (char)text.data[i] : '.';
    return rf_fail(error, RF_BAD_SCHEMA, "holds '%s%s', not %s in decimal text", quoted,
                   text.size > MOST_QUOTED ? "..." : "", wanted);
}

static rf_status locate_image(rf_payload *payload, const rf_field *field, rf_located *located,
                              rf_error *error) {
    const rf_member *member = member_of(payload, field);
    if (member) {
        located->image = member->data;
        return RF_OK;
    }
    rf_fail(error, RF_BAD_SCHEMA, "is missing; image_key= names another");
    return blame_member(payload, field, error);
}

static rf_status locate_labels(rf_payload *payload, const rf_field *field, rf_located *located,
                               rf_error *error) {
    const rf_member *member = member_of(payload, field);
    if (!member && !field->any_count) {
        rf_fail(error, RF_BAD_SCHEMA, "is missing; label_key= names another");
        return blame_member(payload, field, error);
    }
    rf_bytes text = member ? member->data : (rf_bytes){(const uint8_t *)"", 0};
    size_t count = rf_count_words(text);
    void *numbers = rf_arena_alloc(payload->scratch, RF_MAX(count, 1) * sizeof(int64_t));
    if (!numbers)
        return rf_arena_failure(payload->scratch, error);
    bool integers = rf_text_to_int64(text, numbers);
    if (!integers && !rf_text_to_float32(text, numbers)) {
        fail_not_numbers(text, "a label", error);
        return blame_member(payload, field, error);
    }
    located->labels = (rf_numbers){integers ? RF_INT64_LIST : RF_FLOAT_LIST, numbers, count};
    return RF_OK;
}

/* Packs the numbers as an Example would, since that is how columns take them. */
static rf_status read_numbers(rf_payload *payload, const rf_field *column, rf_bytes text,
                              rf_values *values, rf_error *error) {
    bool floats = column->type == RF_FLOATS;
    if (floats && column->item_size > sizeof(float))
        return rf_fail(error, RF_BAD_SCHEMA, "is text, which is read as float32 and no wider");
    size_t count = rf_count_words(text), size = count * (floats ? sizeof(float) : sizeof(int64_t));
    uint8_t *numbers =
        rf_arena_alloc(payload->scratch, size + (floats ? 0 : count * LONGEST_VARINT) + 1);
    if (!numbers)
        return rf_arena_failure(payload->scratch, error);
    if (floats ? !rf_text_to_float32(text, (float *)numbers)
               : !rf_text_to_int64(text, (int64_t *)numbers))
        return fail_not_numbers(text, floats ? "numbers" : "integers", error);
    rf_bytes run = {numbers, size};
    if (!floats)
        run = (rf_bytes){numbers + size, rf_encode_varints(run, numbers + size)};
    payload->example.payload = run; /* How far the decoder of varints may read ahead. */
    *values = rf_bare_values(floats ? RF_FLOAT_LIST : RF_INT64_LIST, run);
    return RF_OK;
}

static rf_status locate_feature(rf_payload *payload, const rf_field *field, rf_located *located,
                                rf_error *error) {
    const rf_member *member = member_of(payload, field);
    bool numbers =
        field->kind == &rf_column_field && (field->type == RF_INTEGERS || field->type == RF_FLOATS);
    if (!member || !numbers) {
        located->feature =
            member ? rf_bare_values(RF_BYTES_LIST, member->data) : (rf_values){.kind = RF_NO_KIND};
        return RF_OK;
    }
    rf_status status = read_numbers(payload, field, member->data, &located->feature, error);
    return status == RF_BAD_SCHEMA ? blame_member(payload, field, error) : status;
}

static void explain(const rf_payload *payload, const rf_field *field, rf_error *error) {
    if (field->kind->needs == RF_NEEDS_FEATURE && error->status == RF_BAD_SCHEMA)
        blame_member(payload, field, error);
}

const rf_payload_kind rf_tar_sample_payload = {
    .name = "tar sample",
    .open = open_sample,
    .locate = {[RF_NEEDS_IMAGE] = locate_image,
               [RF_NEEDS_LABELS] = locate_labels,
               [RF_NEEDS_FEATURE] = locate_feature},
    .explain = explain,
};
