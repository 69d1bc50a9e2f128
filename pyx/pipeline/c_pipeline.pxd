from c_core cimport rf_arena, rf_budget, rf_bytes, rf_error, rf_place, rf_status
from c_image cimport rf_box, rf_pixel_type, rf_plan, rf_raw_shape, rf_size
from c_records cimport rf_cursor, rf_reader, rf_source
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "image/box.h" nogil:
    enum:
        RF_BOX_FLAWS

    ctypedef struct rf_boxes:
        rf_box *items
        size_t count
        uint32_t flaws[RF_BOX_FLAWS]

    void rf_boxes_count_flaws(rf_boxes *boxes, rf_size stored)


cdef extern from "pipeline/payloads/stored_boxes.h" nogil:
    bint rf_is_detection_label(rf_bytes labels)
    rf_status rf_boxes_from_label(rf_bytes labels, rf_arena *scratch, rf_boxes *boxes,
                                  rf_error *error)


cdef extern from "records/encodings/encoding.h" nogil:
    ctypedef struct rf_encoding:
        pass

    const rf_encoding *rf_encoding_named(const char *name)


cdef extern from "pipeline/recipe.h" nogil:
    ctypedef struct rf_field_kind:
        pass

    ctypedef struct rf_payload_kind:
        pass

    ctypedef struct rf_piece:
        const uint8_t *data
        size_t count

    ctypedef struct rf_output:
        size_t row_bytes
        bint ragged
        size_t item_size
        size_t number

    ctypedef enum rf_item_type:
        RF_INTEGERS
        RF_FLOATS
        RF_RAW
        RF_STRINGS

    enum:
        RF_BOX_PARTS

    ctypedef struct rf_field:
        const rf_field_kind *kind
        size_t keys[RF_BOX_PARTS]
        const rf_plan *plan
        rf_size size
        rf_pixel_type pixel_type
        bint has_shape_keys
        rf_raw_shape raw_shape
        size_t frames
        uint32_t name_hash
        size_t turn
        size_t follows
        rf_bytes mixes
        int64_t fill_class
        size_t class_count
        rf_item_type type
        size_t item_size
        size_t count
        size_t step_items
        bint steps_as_strings
        bint any_count
        int64_t least
        int64_t most
        double fill
        rf_piece default_row
        const rf_encoding *encoding
        const char *dtype
        rf_bytes sides
        const rf_output *outputs
        size_t output_count

    ctypedef struct rf_recipe:
        const rf_payload_kind *payload
        uint32_t max_nesting
        size_t max_record_bytes
        const rf_bytes *keys
        size_t key_count
        rf_field *fields
        size_t field_count
        rf_output *outputs
        size_t output_count
        const rf_output *positions
        size_t image_count

    const rf_field_kind *rf_field_kind_named(const char *name)
    const rf_payload_kind *rf_payload_kind_named(const char *name)
    rf_status rf_recipe_prepare(rf_recipe *recipe, rf_error *error)
    void rf_recipe_release(rf_recipe *recipe)


cdef extern from "pipeline/window.h" nogil:
    ctypedef struct rf_cell:
        pass

    ctypedef struct rf_record_window:
        rf_arena memory, overflow
        size_t count

    void rf_record_window_init(rf_record_window *window, rf_budget *budget)
    rf_status rf_record_window_start(rf_record_window *window, size_t capacity,
                                     size_t payload_bytes, rf_error *error)
    rf_status rf_record_window_gather(rf_record_window *window, size_t first_cell,
                                      rf_reader *reader, const int64_t *positions, size_t count,
                                      size_t payload_bytes, rf_error *error)
    rf_status rf_record_window_stream(rf_record_window *window, rf_cursor *cursor, rf_error *error)
    void rf_record_window_release(rf_record_window *window)


cdef extern from "pipeline/seek_points.h" nogil:
    ctypedef struct rf_seek_point_store:
        size_t ceiling

    void rf_seek_point_store_open(rf_seek_point_store *store, size_t images, size_t capacity)
    void rf_seek_point_store_close(rf_seek_point_store *store)
    size_t rf_seek_point_store_used(const rf_seek_point_store *store)


cdef extern from "pipeline/pipeline.h" nogil:
    ctypedef struct rf_segment:
        const rf_record_window *window
        const int64_t *members
        int64_t first_member
        uint64_t population
        uint64_t spares
        bint shuffle
        uint64_t first_draw
        uint64_t first_slot
        uint64_t stride
        uint64_t rows

    ctypedef struct rf_fault:
        rf_fault *next
        size_t row
        bint replaced
        rf_status status
        rf_place place
        char message[1]

    ctypedef struct rf_batch:
        uint8_t **outputs
        size_t rows_done
        rf_arena extras
        rf_fault *faults
        rf_error fatal

    ctypedef struct rf_task:
        const rf_source *source
        const rf_recipe *recipe
        uint64_t epoch_key
        bint replace
        rf_seek_point_store *seek_points

    ctypedef struct rf_pipeline_options:
        rf_task task
        size_t batch_size
        size_t depth
        size_t threads
        size_t claim_size
        size_t budget
        size_t most_fetchers
        bint assume_slow_reads

    ctypedef struct rf_pipeline:
        pass

    ctypedef struct rf_row:
        rf_batch *batch

    ctypedef struct rf_row_builder:
        pass

    void rf_batch_init(rf_batch *batch, rf_budget *budget)
    void rf_batch_clear(rf_batch *batch)
    rf_status rf_row_builder_start(rf_row_builder *builder, const rf_recipe *recipe,
                                   rf_budget *budget, rf_error *error)
    rf_status rf_row_builder_fill(rf_row_builder *builder, rf_bytes payload, int64_t position,
                                  uint64_t key, rf_row *row, rf_error *error)
    void rf_row_builder_free(rf_row_builder *builder)
    uint64_t rf_permute(uint64_t slot, uint64_t count, uint64_t key)
    rf_status rf_pipeline_new(const rf_pipeline_options *options, rf_pipeline **pipeline,
                              rf_error *error)
    void rf_pipeline_stop(rf_pipeline *pipeline)
    void rf_pipeline_free(rf_pipeline *pipeline)
    void rf_pipeline_abandon(rf_pipeline *pipeline)
    rf_status rf_pipeline_drain(rf_pipeline *pipeline, size_t unfinished)
    bint rf_pipeline_push(rf_pipeline *pipeline, const rf_segment *segment)
    void rf_pipeline_end(rf_pipeline *pipeline)
    rf_status rf_pipeline_wait(rf_pipeline *pipeline, int milliseconds, rf_batch **batch,
                               rf_error *error)
    uint8_t *rf_pipeline_lend(rf_pipeline *pipeline, size_t output)
    size_t rf_pipeline_output_bytes(const rf_pipeline *pipeline, size_t output)
    void rf_pipeline_advance(rf_pipeline *pipeline)
    bint rf_pipeline_recycle(rf_pipeline *pipeline, size_t output, uint8_t *memory)
    size_t rf_pipeline_budget_used(rf_pipeline *pipeline)
