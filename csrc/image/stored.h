/* mode="stored": a file's own values and channels, of 8 or 16 bits, through the usual ops.
 *
 * Such a plan only moves pixels, by nearest neighbour. So its ops can run once on the values' high
 * bytes and once on their low bytes. */
#pragma once

#include "image/codecs/source.h"
#include "image/view.h"

/* Replaces `plan` by a copy that has the channels of the source, which is open. Fails if the plan's
 * arguments do not suit the source's channels or type. */
rf_status rf_stored_fit_plan(const rf_plan **plan, const rf_image_source *source, rf_error *error);

/* In place of rf_view_run. `image` is the view's input, within the rect that `source` decodes. */
rf_status rf_stored_run(const rf_view *view, const rf_image_source *source, rf_image *image,
                        bool shared, void *output, rf_error *error);
