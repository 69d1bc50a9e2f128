from c_core cimport rf_arena, rf_budget, rf_bytes, rf_error, rf_place, rf_status
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "records/containers/shard.h" nogil:
    ctypedef struct rf_file:
        uint64_t size
        int64_t modified
        void *touched
        uint32_t digest

    ctypedef enum rf_compression:
        RF_PLAIN

    ctypedef struct rf_inflater

    uint64_t rf_inflater_offset(const rf_inflater *inflater)

    ctypedef struct rf_stream:
        rf_budget *budget
        rf_file *file
        uint64_t start, end
        rf_inflater *inflater
        bint compressed
        bint buffered_only

    ctypedef struct rf_frame:
        uint64_t start
        uint64_t payload_size

    ctypedef struct rf_container:
        const char *name
        const char *title
        uint64_t payload_limit
        bint (*unframe)(rf_bytes frame, rf_bytes *payload) noexcept nogil
        size_t (*encode)(rf_bytes payload, uint8_t *into) noexcept nogil

    ctypedef struct rf_source
    ctypedef struct rf_step_index

    ctypedef struct rf_shard:
        rf_file file
        int64_t number
        const rf_source *source
        rf_compression compression
        const rf_container *container
        const uint64_t *starts
        uint64_t count
        int64_t first_position

    ctypedef struct rf_source:
        rf_shard *shards
        size_t shard_count
        size_t files_in_dataset
        rf_file *touched
        const char *paths
        const int64_t *path_starts
        const rf_step_index *steps
        uint64_t max_record_bytes

    ctypedef struct rf_head:
        uint8_t data[512]
        size_t size

    ctypedef rf_status (*rf_fetch)(void *context, uint64_t offset, uint8_t *into, size_t size,
                                   rf_error *error) noexcept nogil

    const rf_container *rf_container_named(const char *name)
    void rf_file_open_remote(rf_file *file, uint64_t size, int64_t modified, rf_fetch fetch,
                             void *context)
    rf_status rf_file_read(rf_file *file, uint64_t offset, void *into, size_t size, rf_error *error)
    void rf_file_hold(rf_file *file)
    void rf_file_let_go()
    void rf_file_close(rf_file *file)
    rf_status rf_shard_open(rf_shard *shard, const char *path, rf_head *head, rf_error *error)
    rf_status rf_shard_search_format(rf_shard *shard, rf_error *error)
    rf_status rf_shard_record_end(rf_shard *shard, uint64_t start, uint64_t *end, rf_error *error)


cdef extern from "records/containers/cursor.h" nogil:
    ctypedef struct rf_cursor:
        rf_shard *shard
        rf_stream stream
        uint64_t offset
        int64_t position

    void rf_cursor_start(rf_cursor *cursor, rf_shard *shard, uint64_t offset)
    rf_status rf_cursor_next(rf_cursor *cursor, rf_frame *frame, rf_error *error)
    rf_status rf_cursor_read(rf_cursor *cursor, const rf_frame *frame, uint8_t *payload,
                             rf_error *error)
    rf_status rf_cursor_scan(rf_cursor *cursor, uint64_t *starts, uint8_t *damaged,
                             size_t capacity, size_t *count, rf_error *error)
    void rf_cursor_step_back(rf_cursor *cursor, const rf_frame *frame)
    void rf_cursor_release(rf_cursor *cursor)


cdef extern from "records/containers/reader.h" nogil:
    ctypedef struct rf_record:
        rf_bytes payload
        rf_place place

    ctypedef struct rf_reader:
        rf_stream stream

    void rf_reader_start(rf_reader *reader, const rf_source *source, rf_budget *budget)
    rf_status rf_reader_fetch(rf_reader *reader, int64_t position, size_t following,
                              rf_record *record, rf_error *error)
    void rf_reader_park(rf_reader *reader, uint64_t offset)
    void rf_reader_release(rf_reader *reader)


cdef extern from "records/containers/tar.h" nogil:
    ctypedef enum rf_tar_verdict:
        RF_TAR_SOUND

    ctypedef struct rf_tar_entry:
        rf_bytes name
        bint is_file

    rf_tar_verdict rf_tar_entry_at(rf_stream *stream, uint64_t offset, rf_tar_entry *entry)
    uint64_t rf_tar_entry_size(const rf_tar_entry *entry)
    void rf_shard_seek(rf_shard *shard, rf_stream *stream, uint64_t offset)
    rf_status rf_shard_settle(rf_stream *stream, rf_status status, rf_place place, rf_error *error)
    void rf_stream_release(rf_stream *stream)


cdef extern from "records/payloads/members.h" nogil:
    ctypedef struct rf_member:
        rf_bytes extension
        rf_bytes data

    ctypedef struct rf_members:
        rf_member *items
        size_t count

    rf_status rf_members_parse(rf_bytes payload, rf_arena *scratch, rf_members *members,
                               rf_error *error)


cdef extern from "records/payloads/number_text.h" nogil:
    size_t rf_count_words(rf_bytes text)


cdef extern from "records/payloads/image_record.h" nogil:
    ctypedef struct rf_image_record:
        rf_bytes labels
        uint64_t id
        rf_bytes image

    rf_status rf_image_record_parse(rf_bytes payload, rf_image_record *record, rf_error *error)


cdef extern from "records/payloads/example.h" nogil:
    ctypedef enum rf_kind:
        RF_NO_KIND
        RF_BYTES_LIST
        RF_FLOAT_LIST
        RF_INT64_LIST

    ctypedef enum rf_example_map:
        RF_FEATURES
        RF_FEATURE_LISTS

    ctypedef struct rf_example:
        pass

    ctypedef struct rf_entry:
        rf_bytes key

    ctypedef struct rf_values:
        rf_kind kind

    ctypedef struct rf_steps:
        pass

    ctypedef struct rf_tally:
        size_t count
        size_t string_bytes

    rf_example rf_example_begin(rf_bytes payload, rf_example_map map, uint32_t max_nesting)
    bint rf_example_next(rf_example *example, rf_entry *entry)
    rf_status rf_example_verdict(const rf_example *example, rf_error *error)
    rf_values rf_entry_values(rf_example *example, const rf_entry *entry)
    rf_steps rf_entry_steps(const rf_entry *entry)
    bint rf_steps_next(rf_example *example, rf_steps *steps, rf_values *values)
    bint rf_values_next(rf_example *example, rf_values *values, rf_bytes *run)
    rf_tally rf_values_tally(rf_example *example, const rf_values *values)
    size_t rf_values_to_int64(rf_example *example, const rf_values *values, int64_t *into,
                              size_t capacity)
    size_t rf_values_to_float32(rf_example *example, const rf_values *values, void *into,
                                size_t capacity)
    const char *rf_kind_name(rf_kind kind)


cdef extern from "records/payloads/feature_list.h" nogil:
    rf_status rf_feature_list_values(rf_example *example, const rf_entry *entry, rf_values *values,
                                     rf_error *error)


cdef extern from "records/payloads/varints.h" nogil:
    size_t rf_encode_varints(rf_bytes numbers, uint8_t *into)


cdef extern from "records/containers/index_text.h" nogil:
    rf_status rf_index_column(rf_bytes text, unsigned column, uint64_t *numbers, size_t *count,
                              rf_error *error)


cdef extern from "records/episodes/step_index.h" nogil:
    ctypedef struct rf_track:
        rf_bytes key
        rf_kind kind
        bint raw
        bint per_step
        bint optional
        size_t count
        size_t first_strings
        const int64_t *offsets
        size_t offset_count

    ctypedef struct rf_tracks:
        const rf_track *items
        size_t count
        uint32_t max_nesting

    ctypedef struct rf_mapped_episode:
        const void *map
        size_t words
        size_t steps

    ctypedef struct rf_step_index:
        const rf_source *episodes
        rf_tracks tracks
        bint in_place
        int64_t first_episode
        size_t episode_count
        const int64_t *first_steps
        const int64_t *map_starts
        const uint32_t *maps

    rf_status rf_map_episodes(rf_reader *reader, const rf_tracks *tracks, int64_t first,
                              size_t count, rf_arena *scratch, rf_arena *memory,
                              rf_mapped_episode *mapped, rf_error *error)
    void rf_blame_step(const rf_step_index *index, rf_error *error)
    void rf_sum_step_sizes(const rf_step_index *index, uint64_t *ends)


cdef extern from "records/episodes/map_check.h" nogil:
    bint rf_map_is_sound(const rf_mapped_episode *mapped, size_t track_count, uint64_t record_size)
