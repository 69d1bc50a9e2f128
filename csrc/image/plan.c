#include "image/plan.h"

static void orient(rf_op_list *list, rf_orientation orientation) {
    if (orientation.transpose)
        rf_add_op(list, &rf_transpose_op, (rf_size){list->size.height, list->size.width});
    if (orientation.flip_x)
        rf_add_op(list, &rf_flip_x_op, list->size);
    if (orientation.flip_y)
        rf_add_op(list, &rf_flip_y_op, list->size);
}

rf_status rf_draw_ops(rf_op_list *list, const rf_plan *plan, rf_size size,
                      rf_orientation orientation, rf_companions companions, uint64_t key,
                      rf_arena *scratch, rf_error *error) {
    RF_TRY(rf_op_list_init(list, size, scratch, error));
    list->channels = plan->format.channels.count;
    list->companions = companions;
    orient(list, orientation);
    RF_TRY(rf_check_ops(list, error));
    RF_TRY(rf_draw_steps(plan->steps, list, key, error));
    for (int32_t i = rf_count_level_ops(list); i < list->count; i++)
        if (!plan->format.floats || !list->ops[i].kind->run_on_floats)
            return rf_fail(error, RF_BAD_SCHEMA, "steps on floats must come last, and need floats");
    return RF_OK;
}

rf_size rf_plan_fixed_size(const rf_plan *plan) {
    return rf_size_after_steps(plan->steps, (rf_size){0});
}
