/* The kinds of payload. Each knows where its records keep the values that fields need, whatever
 * container they came in. A new kind is one rf_payload_kind, listed in recipe.c. */
#pragma once

#include "image/box.h"
#include "pipeline/recipe.h"
#include "records/payloads/example.h"
#include "records/payloads/image_record.h"
#include "records/payloads/members.h"

/* Marks a parameter that only the signature of a table asks for. */
#define RF_UNUSED __attribute__((unused))

/* What a field can need. Each has a member in rf_located. */
typedef enum {
    RF_NEEDS_IMAGE,
    RF_NEEDS_LABELS,
    RF_NEEDS_ID,
    RF_NEEDS_BOXES,
    RF_NEEDS_FEATURE,
    RF_NEEDS
} rf_need;

/* float32, or int64 if `kind` says so. They may be unaligned. */
typedef struct {
    rf_kind kind;
    const uint8_t *data; /* Those past the field's `count`, unless that is 0, may be absent. */
    size_t count;
} rf_numbers;

/* One field's values in one record. They last until the next record. */
typedef union {
    struct {
        rf_bytes image;         /* Encoded, or raw pixels. */
        rf_raw_shape raw_shape; /* Only if the field has keys for it. */
    };
    rf_numbers labels;
    uint64_t id;
    rf_boxes boxes;    /* Finite fractions of the stored image. */
    rf_values feature; /* Of no kind if the record lacks it. It may be a feature list. */
} rf_located;

/* The record that a thread is reading. */
typedef struct {
    const rf_recipe *recipe;
    rf_arena *scratch;
    rf_entry *entries;  /* One for each of the recipe's keys. */
    rf_entry *lists;    /* The same among the feature lists. NULL until a field needs one. */
    rf_members members; /* Of a tar sample, which also uses `example` to walk its values. */
    union {
        rf_example example;
        rf_image_record image_record;
        rf_bytes image_file;
    };
} rf_payload;

struct rf_payload_kind {
    const char *name;
    rf_status (*open)(rf_payload *payload, rf_bytes bytes, rf_error *error);

    /* NULL for what this kind does not hold. */
    rf_status (*locate[RF_NEEDS])(rf_payload *payload, const rf_field *field, rf_located *located,
                                  rf_error *error);

    /* Optional. Adds what the payload knows to the error of a field that refused its values. */
    void (*explain)(const rf_payload *payload, const rf_field *field, rf_error *error);

    /* Optional. A fault that came to light during the reading. It wins over any field's error. */
    rf_status (*verdict)(const rf_payload *payload, rf_error *error);
};

extern const rf_payload_kind rf_example_payload, rf_image_record_payload, rf_image_file_payload,
    rf_tar_sample_payload;
