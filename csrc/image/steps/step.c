#include "image/steps/step.h"

#include <stdlib.h>

static const rf_step_kind *const TABLES[] = {
    rf_geometry_steps,  rf_color_steps,  rf_parent_steps,  rf_mxnet_steps, rf_affine_steps,
    rf_detection_steps, rf_policy_steps, rf_erasing_steps, rf_timm_steps,  rf_following_steps};

static const rf_step_kind *find_kind(const char *name) {
    for (size_t i = 0; i < sizeof TABLES / sizeof *TABLES; i++)
        for (const rf_step_kind *kind = TABLES[i]; kind->name; kind++)
            if (strcmp(kind->name, name) == 0)
                return kind;
    return NULL;
}

static int32_t count_params(const rf_step_kind *kind) {
    int32_t count = 0;
    while (count < RF_MAX_PARAMS && kind->params[count].name)
        count++;
    return count;
}

int32_t rf_param_value_count(const rf_param *param) {
    static const size_t VALUE_BYTES[] = {
        [RF_ARG_DOUBLES] = sizeof(double),
        [RF_ARG_INTEGERS] = sizeof(int32_t),
        [RF_ARG_LEVELS] = 1,
        [RF_ARG_FLAG] = sizeof(bool),
        [RF_ARG_SIZE] = sizeof(int32_t),
        [RF_ARG_BYTES] = sizeof(rf_bytes),
    };
    return (int32_t)(param->bytes / VALUE_BYTES[param->type]);
}

static void store(const rf_param *param, const rf_arg *arg, void *member) {
    for (int32_t i = 0; i < arg->count; i++) {
        double value = arg->values[i];
        switch (param->type) {
        case RF_ARG_DOUBLES:
            ((double *)member)[i] = value;
            break;
        case RF_ARG_INTEGERS:
            ((int32_t *)member)[i] = (int32_t)value;
            break;
        case RF_ARG_LEVELS:
            ((uint8_t *)member)[i] = (uint8_t)value;
            break;
        case RF_ARG_FLAG:
            *(bool *)member = value != 0;
            break;
        case RF_ARG_SIZE:
            *(rf_size *)member =
                (rf_size){.height = (int32_t)arg->values[0], .width = (int32_t)arg->values[1]};
            break;
        case RF_ARG_BYTES:
            *(rf_bytes *)member = arg->bytes;
            break;
        }
    }
}

static const rf_arg *find_arg(const rf_arg *args, int32_t count, const char *name) {
    for (int32_t i = 0; i < count; i++)
        if (strcmp(args[i].name, name) == 0)
            return &args[i];
    return NULL;
}

rf_status rf_step_init(rf_step *step, const char *name, const rf_arg *args, int32_t arg_count,
                       int32_t child_count, rf_error *error) {
    const rf_step_kind *kind = step->kind = find_kind(name);
    if (!kind)
        return rf_fail(error, RF_BAD_SCHEMA, "no table has a step named '%s'", name);
    if (arg_count != count_params(kind))
        return rf_fail(error, RF_BAD_SCHEMA, "the step '%s' takes %d arguments, not %d", name,
                       count_params(kind), arg_count);
    if (child_count && !kind->has_children)
        return rf_fail(error, RF_BAD_SCHEMA, "the step '%s' takes no children", name);
    if (arg_count && !(step->args = calloc(1, kind->params[0].struct_bytes)))
        return rf_fail_no_memory(error);
    for (const rf_param *param = kind->params; param < kind->params + arg_count; param++) {
        const rf_arg *arg = find_arg(args, arg_count, param->name);
        if (!arg || arg->count != rf_param_value_count(param))
            return rf_fail(error, RF_BAD_SCHEMA, "the step '%s' needs '%s', of length %d", name,
                           param->name, rf_param_value_count(param));
        store(param, arg, (uint8_t *)step->args + param->offset);
    }
    return rf_step_list_init(&step->children, child_count, error);
}

rf_status rf_step_list_init(rf_step_list *steps, int32_t count, rf_error *error) {
    *steps = (rf_step_list){0};
    if (count && !(steps->items = calloc(count, sizeof(rf_step))))
        return rf_fail_no_memory(error);
    steps->count = count;
    return RF_OK;
}

void rf_step_list_free(rf_step_list *steps) {
    for (int32_t i = 0; i < steps->count; i++) {
        free(steps->items[i].args);
        rf_step_list_free(&steps->items[i].children);
    }
    free(steps->items);
    *steps = (rf_step_list){0};
}

rf_status rf_draw_steps(rf_step_list steps, rf_op_list *list, uint64_t key, rf_error *error) {
    for (int32_t i = 0; i < steps.count; i++) {
        const rf_step *step = &steps.items[i];
        rf_random random = {rf_derive_key(key, i)};
        RF_TRY(step->kind->draw(&(rf_draw){step, list, &random, error}));
        RF_TRY(rf_check_ops(list, error));
    }
    return RF_OK;
}

rf_size rf_size_after_steps(rf_step_list steps, rf_size size) {
    for (int32_t i = 0; i < steps.count; i++) {
        const rf_step *step = &steps.items[i];
        size = step->kind->fixed_size ? step->kind->fixed_size(step, size) : (rf_size){0};
    }
    return size;
}

rf_size rf_same_size(const rf_step *step, rf_size input) {
    (void)step;
    return input;
}

rf_size rf_given_size(const rf_step *step, rf_size input) {
    (void)input;
    for (int32_t i = 0; i < count_params(step->kind); i++) {
        const rf_param *param = &step->kind->params[i];
        if (param->type == RF_ARG_SIZE && strcmp(param->name, "size") == 0)
            return *(const rf_size *)((const uint8_t *)step->args + param->offset);
    }
    return (rf_size){0};
}
