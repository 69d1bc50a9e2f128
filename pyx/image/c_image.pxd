from c_core cimport rf_arena, rf_bytes, rf_error, rf_status
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


cdef extern from "image/plan.h" nogil:
    ctypedef struct rf_size:
        int32_t width
        int32_t height

    ctypedef enum rf_filter:
        RF_NEAREST
        RF_BILINEAR
        RF_BICUBIC
        RF_LANCZOS
        RF_NEAREST_BEFORE
        RF_BILINEAR_ALIASED
        RF_BICUBIC_ALIASED
        RF_LANCZOS_ALIASED
        RF_AREA
        RF_BICUBIC_OR_AREA

    ctypedef enum rf_pad_mode:
        RF_PAD_CONSTANT
        RF_PAD_EDGE
        RF_PAD_REFLECT
        RF_PAD_SYMMETRIC

    enum:
        RF_MAX_PARAMS
        RF_MAX_ARG_VALUES

    ctypedef struct rf_arg:
        const char *name
        int32_t count
        double values[RF_MAX_ARG_VALUES]
        rf_bytes bytes

    ctypedef struct rf_step

    ctypedef struct rf_step_list:
        rf_step *items

    ctypedef struct rf_step:
        rf_step_list children

    rf_status rf_step_list_init(rf_step_list *steps, int32_t count, rf_error *error)
    void rf_step_list_free(rf_step_list *steps)
    rf_status rf_step_init(rf_step *step, const char *kind, const rf_arg *args, int32_t arg_count,
                           int32_t child_count, rf_error *error)

    ctypedef struct rf_channels:
        int32_t count
        uint8_t order[4]

    ctypedef enum rf_float_type:
        RF_FLOAT32
        RF_FLOAT16
        RF_BFLOAT16

    ctypedef struct rf_format:
        rf_channels channels
        bint planar
        bint floats
        rf_float_type float_type
        double mean[4]
        double std[4]

    ctypedef struct rf_stored_fill:
        double values[4]
        bint is_share

    ctypedef struct rf_stored_rules:
        rf_stored_fill *fills
        int32_t fill_count
        int32_t channels
        bint needs_eight_bits
        bint unscaled

    ctypedef struct rf_plan:
        int64_t max_pixels
        int32_t max_scans
        bint decode_gray
        bint exif_orientation
        bint lenient
        bint stored
        rf_stored_rules stored_rules
        rf_step_list steps
        rf_format format

    rf_size rf_plan_fixed_size(const rf_plan *plan)


cdef extern from "image/geometry.h" nogil:
    bint rf_can_follow(rf_size a, rf_size b)


cdef extern from "image/box.h" nogil:
    ctypedef struct rf_box:
        pass


cdef extern from "image/render.h" nogil:
    ctypedef struct rf_decoder:
        pass

    ctypedef struct rf_raw_shape:
        int64_t height
        int64_t width
        int64_t channels

    ctypedef struct rf_pixel_type:
        int32_t channels
        int32_t bits

    ctypedef struct rf_stored_image:
        const char *format
        rf_size size
        int32_t channels
        bint transposed
        rf_pixel_type type

    rf_status rf_read_image_header(rf_decoder *decoder, rf_bytes encoded, const rf_raw_shape *shape,
                                   rf_arena *scratch, rf_error *error)
    rf_status rf_plan_output_size(const rf_plan *plan, rf_size stored, bint transposed,
                                  rf_arena *scratch, rf_size *output_size, rf_error *error)
    rf_stored_image rf_render_describe(const rf_decoder *decoder)
    rf_pixel_type rf_render_pixel_type(const rf_decoder *decoder)
    rf_decoder *rf_decoder_new()
    void rf_decoder_free(rf_decoder *decoder)
    rf_status rf_render_begin_either(rf_decoder *decoder, const rf_plan *plan, rf_bytes image,
                                     const rf_raw_shape *shape, uint64_t key, rf_arena *scratch,
                                     rf_size *output_size, rf_error *error)
    rf_status rf_render_begin_raw(rf_decoder *decoder, const rf_plan *plan, rf_bytes pixels,
                                  rf_raw_shape shape, uint64_t key, rf_arena *scratch,
                                  rf_size *output_size, rf_error *error)
    rf_status rf_render_finish(rf_decoder *decoder, void *output, rf_error *error)
    rf_status rf_render_check(rf_decoder *decoder, const char **suspicion, rf_error *error)


cdef extern from "image/codecs/jpeg/jpeg.h" nogil:
    ctypedef enum rf_jpeg_choice:
        RF_JPEG_FASTEST
        RF_JPEG_LIBJPEG
        RF_JPEG_OWN

    rf_jpeg_choice rf_jpeg_choose(rf_jpeg_choice choice)
