/* What is made of each record: a list of fields, each of which fills some outputs of a batch.
 * Every size in a batch derives from the recipe, which is immutable once it is prepared. */
#pragma once

#include "image/render.h"
#include "records/encodings/encoding.h"

typedef struct rf_field_kind rf_field_kind;     /* See fields/field.h. */
typedef struct rf_payload_kind rf_payload_kind; /* See payloads/payload.h. */

/* NULL for a name that is not in the table. */
const rf_field_kind *rf_field_kind_named(const char *name);
const rf_payload_kind *rf_payload_kind_named(const char *name);

/* What a row holds of a ragged output. */
typedef struct {
    const uint8_t *data; /* Items. A string is its size in 8 unaligned bytes, then its bytes. */
    size_t count;
} rf_piece;

/* One buffer of a batch. */
typedef struct {
    size_t row_bytes;
    bool ragged;      /* Each row is an rf_piece. */
    size_t item_size; /* Of a ragged output's items. 0 for strings. */
    size_t number;    /* Among the recipe's outputs. */
} rf_output;

typedef enum { RF_INTEGERS, RF_FLOATS, RF_RAW, RF_STRINGS } rf_item_type;

/* The keys of an image that `has_shape_keys`. */
typedef enum { RF_IMAGE_KEY, RF_HEIGHT_KEY, RF_WIDTH_KEY, RF_CHANNELS_KEY } rf_image_part;

/* The keys of a field of boxes. Any other field has one key. */
typedef enum {
    RF_BOX_LEFT,
    RF_BOX_TOP,
    RF_BOX_RIGHT,
    RF_BOX_BOTTOM,
    RF_BOX_CLASS,
    RF_BOX_CLASS_NAME,
    RF_BOX_PARTS
} rf_box_part;

/* One thing that is taken from each record. Each kind reads only its own parameters. */
typedef struct {
    const rf_field_kind *kind;
    size_t keys[RF_BOX_PARTS]; /* Numbers among the recipe's keys. */

    /* Images. */
    const rf_plan *plan;
    rf_size size; /* What a row has room for, with `pixel_type`. */
    rf_pixel_type pixel_type;
    bool has_shape_keys;    /* Each record may state the shape of raw pixels. */
    rf_raw_shape raw_shape; /* Otherwise this does, unless it is zeros. */

    /* Frames, which also read the images' parameters, and with `any_count` take all there are. */
    size_t frames;      /* 0 for just one image. */
    uint32_t name_hash; /* Sets their draws apart from other fields'. */
    size_t turn; /* Fields render by turns. A follower's is one after its leader's, so not 0. */

    /* Boxes, further views, mixing, and frames that follow. */
    size_t follows;     /* The number of their image's field. Only frames may name a later one. */
    rf_bytes mixes;     /* See fields/mix.c. */
    int64_t fill_class; /* For a box whose class has a name and no number. */

    /* Labels and columns. */
    rf_item_type type;
    size_t item_size;
    size_t count;          /* Items in a row. */
    size_t step_items;     /* Items in all the sides but the first, and so in one step. */
    bool steps_as_strings; /* Each encoded string is one step, even outside a feature list. */
    bool any_count;        /* A column takes any multiple of `count`. Labels are cut or padded. */
    int64_t least, most;   /* What an integer may be. */
    size_t class_count;    /* Unless 0, an integer label must be below this, and not negative. */
    double fill;           /* What pads labels. */
    rf_piece default_row;  /* For a missing column. Its data is NULL if there is no default. */

    /* Encoded columns, whose `type` is RF_RAW or RF_STRINGS. See rf_array_form. */
    const rf_encoding *encoding;
    const char *dtype;
    rf_bytes sides;

    /* Set by rf_recipe_prepare. */
    const rf_output *outputs;
    size_t output_count;
    size_t image_number; /* Of its first image, among those that the recipe counts. */
} rf_field;

typedef struct {
    const rf_payload_kind *payload;
    uint32_t max_nesting;
    size_t max_record_bytes; /* The most that an encoded column of varying size may decode to. */
    const rf_bytes *keys;    /* Distinct; sorted by size, then by bytes. */
    size_t key_count;
    rf_field *fields; /* Of a record's several errors, the earliest field's is reported. */
    size_t field_count;

    /* Set by rf_recipe_prepare. */
    rf_output *outputs;
    size_t output_count;
    const rf_output *positions; /* The one output that belongs to no field. */
    size_t image_count;         /* Of a record. A field of any number of frames counts for one. */
    size_t last_turn;
    bool finishes_batches; /* A field has work to do on each whole batch. */
} rf_recipe;

/* Checks that the payload has what the fields need, and lays out the outputs.
 * The recipe is to be released even on failure. */
rf_status rf_recipe_prepare(rf_recipe *recipe, rf_error *error);
void rf_recipe_release(rf_recipe *recipe);
