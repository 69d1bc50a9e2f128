/* The image layer as the pipeline sees it: encoded bytes in, one row of a batch out. */
#pragma once

#include "core/arena.h"
#include "core/bytes.h"
#include "image/codecs/raw.h"
#include "image/codecs/seek_point.h"
#include "image/geometry.h"

/* Immutable, so shared by all threads: decoding options, transforms, layout and output type. */
typedef struct rf_plan rf_plan;

/* Library state that is reused from image to image. One for each thread. */
typedef struct rf_decoder rf_decoder;

typedef struct rf_boxes rf_boxes;
typedef struct rf_view rf_view;

/* NULL when out of memory. */
rf_decoder *rf_decoder_new(void);
void rf_decoder_free(rf_decoder *decoder);

/* Names the place where each image's stored boxes will be, for steps that look at them. */
void rf_decoder_show_boxes(rf_decoder *decoder, const rf_boxes *boxes);

/* Names the place where the geometry will be that each image's "follow" step repeats. */
void rf_decoder_show_leader(rf_decoder *decoder, const rf_geometry *leader);

/* An image's own channels, and the bits of a value: 8 or 16. Zeros in any mode but "stored". */
typedef struct {
    int32_t channels, bits;
} rf_pixel_type;

static inline bool rf_same_pixel_type(rf_pixel_type a, rf_pixel_type b) {
    return a.channels == b.channels && a.bits == b.bits;
}

/* Bytes that one output pixel takes in any mode, for an image of `type`. */
size_t rf_pixel_bytes(const rf_plan *plan, rf_pixel_type type);

/* The size that rf_render_begin gives, with key 0, for an image that is stored this way. */
rf_status rf_plan_output_size(const rf_plan *plan, rf_size stored, bool transposed,
                              rf_arena *scratch, rf_size *output_size, rf_error *error);

/* Reads the header of `encoded` and says how large the plan's output for it is. `key` fixes every
 * random draw. `encoded` and `scratch` must be left alone until rf_render_finish; a caller that
 * does not go on owes no clean-up. */
rf_status rf_render_begin(rf_decoder *decoder, const rf_plan *plan, rf_bytes encoded, uint64_t key,
                          rf_arena *scratch, rf_size *output_size, rf_error *error);

/* The same for what may also be raw pixels, unless `shape` is NULL. */
rf_status rf_render_begin_either(rf_decoder *decoder, const rf_plan *plan, rf_bytes image,
                                 const rf_raw_shape *shape, uint64_t key, rf_arena *scratch,
                                 rf_size *output_size, rf_error *error);

/* The same for what is known to be raw pixels. */
rf_status rf_render_begin_raw(rf_decoder *decoder, const rf_plan *plan, rf_bytes pixels,
                              rf_raw_shape shape, uint64_t key, rf_arena *scratch,
                              rf_size *output_size, rf_error *error);

typedef struct {
    const char *format;
    rf_size size;
    int32_t channels;
    bool transposed;    /* The EXIF orientation swaps width and height. */
    rf_pixel_type type; /* As mode="stored" would give it. */
} rf_stored_image;

/* In place of rf_render_begin, for a caller that wants only rf_render_describe. Applies no caps. */
rf_status rf_read_image_header(rf_decoder *decoder, rf_bytes encoded, const rf_raw_shape *shape,
                               rf_arena *scratch, rf_error *error);

/* What the header of the begun image says. */
rf_stored_image rf_render_describe(const rf_decoder *decoder);

rf_pixel_type rf_render_pixel_type(const rf_decoder *decoder);

/* After rf_render_finish: whether a lenient plan let the decoder make pixels up. */
bool rf_render_was_completed(const rf_decoder *decoder);

/* Takes the begun image's boxes to where they lie in the output, as rf_boxes_follow does. */
void rf_render_boxes(const rf_decoder *decoder, rf_boxes *boxes);

/* Copies the begun image's geometry into `memory`. */
rf_status rf_render_geometry(const rf_decoder *decoder, rf_arena *memory, rf_geometry *geometry,
                             rf_error *error);

/* Whether the begun image shares a geometry that was drawn from the same plan and key. It does not
 * if it has another stored size or orientation. */
bool rf_render_has_geometry(const rf_decoder *decoder, const rf_geometry *geometry);

/* Draws one more view of the begun image, which is still decoded only once. */
rf_status rf_render_add_view(rf_decoder *decoder, const rf_plan *plan, uint64_t key,
                             const rf_view **view, rf_size *output_size, rf_error *error);

/* How many seek points the begun image has. 0 if they would not be worth keeping. */
size_t rf_render_seek_point_count(const rf_decoder *decoder);

/* Lends that many seek points for rf_render_finish to use and add to: zeros, or those that the same
 * bytes were lent before. The output is the same with NULL, which is the default. */
void rf_render_lend_seek_points(rf_decoder *decoder, rf_seek_point *seek_points);

/* Decodes and transforms the begun image. Writes exactly width * height * rf_pixel_bytes()
 * bytes of `output`, which hold nothing of use after a failure. */
rf_status rf_render_finish(rf_decoder *decoder, void *output, rf_error *error);

/* After rf_render_finish, writes a view that was added. */
rf_status rf_render_view(rf_decoder *decoder, const rf_view *view, void *output, rf_error *error);

/* In place of rf_render_finish: decodes all of the begun image and keeps nothing. `suspicion`
 * becomes NULL, or static text about a sign of damage that did not stop the decoding. */
rf_status rf_render_check(rf_decoder *decoder, const char **suspicion, rf_error *error);
