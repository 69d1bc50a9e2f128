/* Reads a record's boxes, as fractions of its image, into scratch memory. */
#pragma once

#include "pipeline/payloads/payload.h"

/* Whether float32 `labels` have the layout of MXNet's detection labels. */
bool rf_is_detection_label(rf_bytes labels);

rf_status rf_boxes_from_label(rf_bytes labels, rf_arena *scratch, rf_boxes *boxes, rf_error *error);

/* The field has a key for each rf_box_part. If the sides share one, it holds TFDS's boxes: ymin,
 * xmin, ymax and xmax in turn. If the class shares it too, they all have `fill_class`. */
rf_status rf_boxes_from_example(rf_payload *payload, const rf_field *field, rf_boxes *boxes,
                                rf_error *error);
