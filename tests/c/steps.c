/* The op list's growth, the lookup op, and what the core assumes of a kind. */
#include "../fuzz/steps.h"

static void check_lookup(void) {
    rf_arena scratch = {0};
    rf_error error;
    rf_size size = {256, 3};
    rf_op_list list;
    REQUIRE(rf_op_list_init(&list, size, &scratch, &error) == RF_OK);
    rf_lookup_table table;
    for (int level = 0; level < 256; level++) {
        table.levels[0][level] = 255 - level;
        table.levels[1][level] = level / 2;
        table.levels[2][level] = level & 0xF0;
    }
    rf_add_lookup(&list, &table);
    memset(&table, 0, sizeof table); /* The op has its own copy. */

    rf_image image;
    REQUIRE(rf_image_new(&image, size, &scratch, &error) == RF_OK);
    for (int y = 0; y < size.height; y++)
        for (int x = 0; x < size.width; x++)
            memset(rf_image_row(&image, y) + x * RF_PIXEL_BYTES, x, RF_PIXEL_BYTES);
    REQUIRE(list.ops->kind->run(list.ops, &image, &scratch, &error) == RF_OK);
    for (int y = 0; y < size.height; y++) {
        for (int x = 0; x < size.width; x++) {
            const uint8_t expected[] = {255 - x, x / 2, x & 0xF0, x};
            REQUIRE(!memcmp(rf_image_row(&image, y) + x * RF_PIXEL_BYTES, expected, 4));
        }
    }
    rf_arena_release(&scratch);
}

enum { MANY = 5000 };

static rf_status many_crops(const rf_draw *draw) {
    for (int32_t i = 0; i < MANY; i++)
        rf_add_crop(draw->list, i, 0, draw->list->size);
    return RF_OK;
}

static rf_status many_lookups(const rf_draw *draw) {
    for (int32_t i = 0; i < MANY; i++) {
        rf_add_lookup(draw->list, &(rf_lookup_table){0});
        rf_add_op(draw->list, &rf_transpose_op,
                  draw->list->size); /* Or they would fold into one. */
    }
    return RF_OK;
}

static void check_growth(rf_status (*draw)(const rf_draw *), size_t limit, rf_status expected) {
    rf_step step = {.kind = &(rf_step_kind){.draw = draw}};
    rf_plan plan = {.steps = {&step, 1}};
    rf_budget budget = {.limit = limit};
    rf_arena scratch = {.budget = &budget};
    rf_error error;
    rf_op_list list;
    rf_status status = rf_draw_ops(&list, &plan, (rf_size){8, 8}, (rf_orientation){0},
                                   (rf_companions){0}, 0, &scratch, &error);
    REQUIRE(status == expected);
    if (status == RF_OK) {
        REQUIRE(list.count == MANY);
        for (int32_t i = 0; i < MANY; i++)
            REQUIRE(list.ops[i].crop.left == i);
    }
    rf_arena_release(&scratch);
}

static void check_a_kind_that_says_nothing_of_size(void) {
    rf_step step = {.kind = &(rf_step_kind){.draw = many_crops}};
    REQUIRE(rf_size_after_steps((rf_step_list){&step, 1}, (rf_size){8, 8}).width == 0);
}

int main(void) {
    check_lookup();
    check_growth(many_crops, 16 << 20, RF_OK);
    check_growth(many_crops, 128 << 10, RF_OVER_BUDGET);
    check_growth(many_lookups, 128 << 10, RF_OVER_BUDGET);
    check_a_kind_that_says_nothing_of_size();
    puts("steps: ok");
}
