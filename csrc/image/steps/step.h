/* A step is one transform as the core holds it: a kind, that kind's arguments, and any children.
 *
 * Drawing a step makes its random choices for one image and adds the resulting ops to a list. No
 * pixel is touched. Each other file in this folder holds a family of kinds, and ends in their
 * table. Saved loader state depends on the order of the draws. */
#pragma once

#include "image/ops/op_list.h"

typedef struct {
    double low, high;
} rf_range;

typedef struct {
    int32_t left, top, right, bottom;
} rf_margins;

typedef struct {
    struct rf_step *items;
    int32_t count;
} rf_step_list;

typedef struct rf_step {
    const struct rf_step_kind *kind;
    void *args; /* The struct that the kind's `params` describe. */
    rf_step_list children;
} rf_step;

/* What a draw function works with. */
typedef struct {
    const rf_step *step;
    rf_op_list *list;  /* list->size is the size of the image so far. */
    rf_random *random; /* This step's own stream. */
    rf_error *error;
} rf_draw;

typedef enum {
    RF_ARG_DOUBLES,
    RF_ARG_INTEGERS,
    RF_ARG_LEVELS,
    RF_ARG_FLAG,
    RF_ARG_SIZE,  /* Given as height and width, which is Python's order. */
    RF_ARG_BYTES, /* An array of any length, aligned for doubles. The plan's owner keeps it. */
} rf_param_type;

/* Where an argument goes in a kind's struct. RF_PARAM makes one. */
typedef struct {
    const char *name;
    rf_param_type type;
    size_t offset, bytes, struct_bytes;
} rf_param;

// clang-format off
/* Fills `member` of the struct `args` from the argument of the same name. Enums are unsigned. */
#define RF_PARAM(args, member)                                                                     \
    {#member,                                                                                      \
     _Generic(((args *)0)->member,                                                                 \
              double: RF_ARG_DOUBLES, double *: RF_ARG_DOUBLES, rf_range: RF_ARG_DOUBLES,          \
              int32_t: RF_ARG_INTEGERS, unsigned: RF_ARG_INTEGERS, rf_margins: RF_ARG_INTEGERS,    \
              uint8_t *: RF_ARG_LEVELS, bool: RF_ARG_FLAG, rf_size: RF_ARG_SIZE,                   \
              rf_bytes: RF_ARG_BYTES),                                                             \
     offsetof(args, member), sizeof ((args *)0)->member, sizeof(args)}
// clang-format on

enum { RF_MAX_PARAMS = 8, RF_MAX_ARG_VALUES = 4 };

typedef struct rf_step_kind {
    const char *name;

    /* Adds the ops for one image. */
    rf_status (*draw)(const rf_draw *draw);

    /* The size of every output, given that of every input. Either is zeros when it varies. Where
     * this is NULL, the output's size is taken to vary. */
    rf_size (*fixed_size)(const rf_step *step, rf_size input);

    rf_param params[RF_MAX_PARAMS]; /* A step must give each of them. */
    bool has_children;
} rf_step_kind;

/* Each table ends in a row with no name. */
extern const rf_step_kind rf_geometry_steps[], rf_color_steps[], rf_parent_steps[],
    rf_mxnet_steps[], rf_affine_steps[], rf_detection_steps[], rf_policy_steps[],
    rf_erasing_steps[], rf_timm_steps[], rf_following_steps[];

/* The two usual values of `fixed_size`: the input's size, and the argument named "size". */
rf_size rf_same_size(const rf_step *step, rf_size input);
rf_size rf_given_size(const rf_step *step, rf_size input);

/* For a parent that may draw any of its children. */
rf_size rf_size_if_children_keep_it(const rf_step *step, rf_size input);

typedef struct {
    const char *name;
    int32_t count;
    union {
        double values[RF_MAX_ARG_VALUES];
        rf_bytes bytes; /* Counts as one value. */
    };
} rf_arg;

/* How many values an argument must have to fill `param`. */
int32_t rf_param_value_count(const rf_param *param);

/* Makes room for `count` steps, each of which is then given to rf_step_init. */
rf_status rf_step_list_init(rf_step_list *steps, int32_t count, rf_error *error);

/* Frees the steps and their children, however far they were made. */
void rf_step_list_free(rf_step_list *steps);

/* Looks up the kind, stores `args` by name, and makes room for the children. Fails with
 * RF_BAD_SCHEMA unless the names and the numbers of values are just those that the kind takes. */
rf_status rf_step_init(rf_step *step, const char *kind, const rf_arg *args, int32_t arg_count,
                       int32_t child_count, rf_error *error);

/* Draws the steps in order. Step i draws from the key rf_derive_key(key, i). */
rf_status rf_draw_steps(rf_step_list steps, rf_op_list *list, uint64_t key, rf_error *error);

/* Applies each step's `fixed_size` in order. */
rf_size rf_size_after_steps(rf_step_list steps, rf_size input);

static inline double rf_draw_uniform(const rf_draw *draw, rf_range range) {
    return rf_random_uniform(draw->random, range.low, range.high);
}
