#include "pipeline/payloads/stored_boxes.h"

#include <math.h>

static rf_status make_room(rf_boxes *boxes, size_t most, rf_arena *scratch, rf_error *error) {
    *boxes = (rf_boxes){.items = rf_arena_alloc(scratch, RF_MAX(most, 1) * sizeof(rf_box))};
    return boxes->items ? RF_OK : rf_arena_failure(scratch, error);
}

static rf_status add_box(rf_boxes *boxes, rf_box box, rf_error *error) {
    if (!(isfinite(box.left) && isfinite(box.top) && isfinite(box.right) && isfinite(box.bottom)))
        return rf_fail(error, RF_BAD_SCHEMA, "the box (%g, %g, %g, %g) is not finite", box.left,
                       box.top, box.right, box.bottom);
    boxes->items[boxes->count++] = box;
    return RF_OK;
}

/* MXNet's label is a header, whose first values are its own width and an object's, and then the
 * objects. Each begins with its class, xmin, ymin, xmax and ymax. */
enum { LEAST_HEADER_WIDTH = 2, LEAST_OBJECT_WIDTH = 5 };

static float value_at(rf_bytes labels, size_t index) {
    return rf_load_f32(labels.data + index * sizeof(float));
}

static bool is_whole(float value, float least) {
    return value >= least && value < 0x1p63f && value == truncf(value);
}

bool rf_is_detection_label(rf_bytes labels) {
    size_t count = labels.size / sizeof(float);
    if (count < LEAST_HEADER_WIDTH)
        return false;
    float header = value_at(labels, 0), object = value_at(labels, 1);
    return is_whole(header, LEAST_HEADER_WIDTH) && is_whole(object, LEAST_OBJECT_WIDTH) &&
           (size_t)header <= count && (count - (size_t)header) % (size_t)object == 0;
}

rf_status rf_boxes_from_label(rf_bytes labels, rf_arena *scratch, rf_boxes *boxes,
                              rf_error *error) {
    size_t count = labels.size / sizeof(float);
    if (!rf_is_detection_label(labels))
        return rf_fail(error, RF_BAD_SCHEMA,
                       "this record's %zu label values are not a detection label: the header's "
                       "width (2 or more), an object's width (5 or more), the rest of the header, "
                       "and then whole objects",
                       count);
    size_t header = (size_t)value_at(labels, 0), object = (size_t)value_at(labels, 1);
    RF_TRY(make_room(boxes, (count - header) / object, scratch, error));
    for (size_t at = header; at < count; at += object) {
        float class_id = value_at(labels, at);
        if (class_id < 0) /* Padding. */
            continue;
        if (!is_whole(class_id, 0))
            return rf_fail(error, RF_BAD_SCHEMA, "a box's class, %g, is not an integer", class_id);
        rf_box box = {value_at(labels, at + 1), value_at(labels, at + 2), value_at(labels, at + 3),
                      value_at(labels, at + 4), (int64_t)class_id};
        RF_TRY(add_box(boxes, box, error));
    }
    return RF_OK;
}

static size_t length_of(rf_example *example, const rf_values *values) {
    return values->kind == RF_NO_KIND ? 0 : rf_values_tally(example, values).count;
}

/* The numbers of the classes, unless the record has only their names. */
static rf_box_part class_part(rf_example *example, const rf_values *parts) {
    bool named = parts[RF_BOX_CLASS_NAME].kind == RF_BYTES_LIST &&
                 !length_of(example, &parts[RF_BOX_CLASS]) &&
                 length_of(example, &parts[RF_BOX_LEFT]);
    return named ? RF_BOX_CLASS_NAME : RF_BOX_CLASS;
}

static rf_status count_of_kind(rf_example *example, const rf_values *values, rf_bytes name,
                               rf_kind needed, size_t *count, rf_error *error) {
    *count = length_of(example, values);
    if (*count && values->kind != needed)
        return rf_fail(error, RF_BAD_SCHEMA,
                       "the feature '%.*s' is stored as %s, and boxes need %s", (int)name.size,
                       (const char *)name.data, rf_kind_name(values->kind), rf_kind_name(needed));
    return RF_OK;
}

/* Checks that the parts are of the right kinds and of one length. An absent one is empty. */
static rf_status count_boxes(rf_payload *payload, const rf_field *field, const rf_values *parts,
                             rf_box_part classes, size_t *count, rf_error *error) {
    rf_example *example = &payload->example;
    rf_bytes first = payload->recipe->keys[field->keys[0]];
    for (rf_box_part part = 0; part < RF_BOX_PARTS; part++) {
        if (part >= RF_BOX_CLASS && part != classes)
            continue;
        rf_bytes name = payload->recipe->keys[field->keys[part]];
        rf_kind needed = part == RF_BOX_CLASS        ? RF_INT64_LIST
                         : part == RF_BOX_CLASS_NAME ? RF_BYTES_LIST
                                                     : RF_FLOAT_LIST;
        size_t found;
        RF_TRY(count_of_kind(example, &parts[part], name, needed, &found, error));
        if (part > 0 && found != *count)
            return rf_fail(error, RF_BAD_SCHEMA,
                           "the feature '%.*s' has %zu values, and '%.*s' has %zu; each needs one "
                           "for every box",
                           (int)name.size, (const char *)name.data, found, (int)first.size,
                           (const char *)first.data, *count);
        *count = found;
    }
    return RF_OK;
}

/* The Object Detection API has a feature for each side. */
static rf_status boxes_from_sides(rf_payload *payload, const rf_field *field, rf_boxes *boxes,
                                  rf_error *error) {
    rf_example *example = &payload->example;
    rf_arena *scratch = payload->scratch;
    rf_values parts[RF_BOX_PARTS];
    for (int part = 0; part < RF_BOX_PARTS; part++)
        parts[part] = rf_entry_values(example, &payload->entries[field->keys[part]]);
    size_t count = 0;
    rf_box_part class_source = class_part(example, parts);
    RF_TRY(count_boxes(payload, field, parts, class_source, &count, error));
    RF_TRY(make_room(boxes, count, scratch, error));
    if (!count)
        return RF_OK;

    float *sides[RF_BOX_CLASS];
    for (int side = 0; side < RF_BOX_CLASS; side++) {
        if (!(sides[side] = rf_arena_alloc(scratch, count * sizeof(float))))
            return rf_arena_failure(scratch, error);
        rf_values_to_float32(example, &parts[side], sides[side], count);
    }
    int64_t *classes = rf_arena_alloc(scratch, count * sizeof *classes);
    if (!classes)
        return rf_arena_failure(scratch, error);
    if (class_source == RF_BOX_CLASS)
        rf_values_to_int64(example, &parts[RF_BOX_CLASS], classes, count);
    else
        for (size_t i = 0; i < count; i++)
            classes[i] = field->fill_class;
    /* A malformed list may have given fewer values than it was counted to have. */
    RF_TRY(rf_example_verdict(example, error));

    for (size_t i = 0; i < count; i++) {
        rf_box box = {sides[RF_BOX_LEFT][i], sides[RF_BOX_TOP][i], sides[RF_BOX_RIGHT][i],
                      sides[RF_BOX_BOTTOM][i], classes[i]};
        RF_TRY(add_box(boxes, box, error));
    }
    return RF_OK;
}

/* TFDS has one feature, with these values for each box in turn. */
enum { YMIN, XMIN, YMAX, XMAX, CORNER_VALUES };

static rf_status boxes_from_corners(rf_payload *payload, const rf_field *field, rf_boxes *boxes,
                                    rf_error *error) {
    rf_example *example = &payload->example;
    size_t corners_key = field->keys[RF_BOX_LEFT], classes_key = field->keys[RF_BOX_CLASS];
    rf_bytes corners_name = payload->recipe->keys[corners_key];
    rf_bytes classes_name = payload->recipe->keys[classes_key];
    rf_values stored_corners = rf_entry_values(example, &payload->entries[corners_key]);
    rf_values stored_classes = rf_entry_values(example, &payload->entries[classes_key]);
    bool has_classes = classes_key != corners_key;

    size_t values;
    RF_TRY(count_of_kind(example, &stored_corners, corners_name, RF_FLOAT_LIST, &values, error));
    if (values % CORNER_VALUES)
        return rf_fail(error, RF_BAD_SCHEMA,
                       "the feature '%.*s' has %zu values, and needs four for every box",
                       (int)corners_name.size, (const char *)corners_name.data, values);
    size_t count = values / CORNER_VALUES, labelled = count;
    if (has_classes)
        RF_TRY(
            count_of_kind(example, &stored_classes, classes_name, RF_INT64_LIST, &labelled, error));
    if (labelled != count)
        return rf_fail(error, RF_BAD_SCHEMA,
                       "the feature '%.*s' has %zu values, and needs one for each of the %zu "
                       "boxes in '%.*s'",
                       (int)classes_name.size, (const char *)classes_name.data, labelled, count,
                       (int)corners_name.size, (const char *)corners_name.data);
    RF_TRY(make_room(boxes, count, payload->scratch, error));
    if (!count)
        return RF_OK;

    float *corners = rf_arena_alloc(payload->scratch, values * sizeof *corners);
    int64_t *classes = corners ? rf_arena_alloc(payload->scratch, count * sizeof *classes) : NULL;
    if (!classes)
        return rf_arena_failure(payload->scratch, error);
    rf_values_to_float32(example, &stored_corners, corners, values);
    if (has_classes)
        rf_values_to_int64(example, &stored_classes, classes, count);
    /* A malformed list may have given fewer values than it was counted to have. */
    RF_TRY(rf_example_verdict(example, error));

    for (size_t i = 0; i < count; i++, corners += CORNER_VALUES) {
        rf_box box = {corners[XMIN], corners[YMIN], corners[XMAX], corners[YMAX],
                      has_classes ? classes[i] : field->fill_class};
        RF_TRY(add_box(boxes, box, error));
    }
    return RF_OK;
}

rf_status rf_boxes_from_example(rf_payload *payload, const rf_field *field, rf_boxes *boxes,
                                rf_error *error) {
    return field->keys[RF_BOX_LEFT] == field->keys[RF_BOX_TOP]
               ? boxes_from_corners(payload, field, boxes, error)
               : boxes_from_sides(payload, field, boxes, error);
}
