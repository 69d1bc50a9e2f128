#include "records/containers/shard.h"

#include <inttypes.h>

static rf_status inflate_head(rf_file *file, rf_head *head, bool *broken, rf_error *error) {
    rf_arena arena = {0};
    rf_inflater *inflater;
    rf_status status = rf_inflater_new(file, &arena, &inflater, error);
    if (status == RF_OK)
        status = rf_inflater_read(inflater, head->data, RF_HEAD_SIZE, &head->size, error);
    *broken = status == RF_END && rf_inflater_fault(inflater);
    rf_arena_release(&arena);
    return status == RF_END ? RF_OK : status;
}

static rf_status identify(rf_shard *shard, rf_head *head, rf_error *error) {
    *head = (rf_head){.size = RF_MIN(shard->file.size, RF_HEAD_SIZE)};
    RF_TRY(rf_file_read(&shard->file, 0, head->data, head->size, error));
    /* Before compression, because a first record's length can look like either signature. */
    shard->container = rf_container_of((rf_bytes){head->data, head->size});
    rf_compression compression = rf_compression_of((rf_bytes){head->data, head->size});
    if (shard->container || compression == RF_PLAIN)
        return RF_OK;

    rf_head inflated = {0};
    bool broken;
    RF_TRY(inflate_head(&shard->file, &inflated, &broken, error));
    shard->container = rf_container_of((rf_bytes){inflated.data, inflated.size});
    if (shard->container || !broken) {
        shard->compression = compression;
        *head = inflated;
    }
    return RF_OK;
}

rf_status rf_shard_open(rf_shard *shard, const char *path, rf_head *head, rf_error *error) {
    rf_status status = path ? rf_file_open_and_hold(&shard->file, path, error) : RF_OK;
    if (status == RF_OK)
        status = rf_file_take_digest(&shard->file, shard->source->files_in_dataset, error);
    if (status == RF_OK)
        status = identify(shard, head, error);
    rf_file_let_go();
    error->place = (rf_place){shard->number, -1, -1};
    return status;
}

/* How far records go on from `start`, or 0 if one alone is there: that could be chance. */
static uint64_t reach_of_run(rf_stream *stream, const rf_container *container, uint64_t start,
                             rf_error *error) {
    uint64_t reach = 0;
    rf_frame frame = {.start = start};
    while (frame.start < 2 * RF_SEARCH_LIMIT && !rf_stream_ends_at(stream, frame.start)) {
        rf_stream_forget(stream, frame.start);
        if (container->measure(stream, RF_SEARCH_LIMIT, &frame, error) != RF_OK ||
            frame.payload_size > RF_SEARCH_LIMIT)
            return reach;
        reach = frame.start > start ? frame.start : 0;
        frame = (rf_frame){.start = frame.end};
    }
    return frame.start;
}

rf_status rf_shard_search_format(rf_shard *shard, rf_error *error) {
    rf_stream stream = {0};
    uint64_t best_start = 0, best_reach = 0;
    for (int i = 0; rf_containers[i]; i++) {
        const rf_container *container = rf_containers[i];
        rf_shard_seek(shard, &stream, 0);
        uint64_t start = rf_container_recover(container, &stream, 0, RF_SEARCH_LIMIT);
        uint64_t reach = start == RF_NOWHERE ? 0 : reach_of_run(&stream, container, start, error);
        /* If two containers are found, one is stored inside the other. */
        if (reach > best_reach || (reach == best_reach && start < best_start)) {
            shard->container = container;
            best_start = start;
            best_reach = reach;
        }
    }
    rf_status status = rf_shard_settle(&stream, RF_OK, (rf_place){shard->number, -1, -1}, error);
    rf_stream_release(&stream);
    return status;
}

rf_status rf_shard_record_end(rf_shard *shard, uint64_t start, uint64_t *end, rf_error *error) {
    rf_stream stream = {0};
    rf_frame frame = {.start = start};
    rf_status status = rf_shard_measure(shard, &stream, &frame, error);
    status = rf_shard_settle(&stream, status, (rf_place){shard->number, -1, start}, error);
    rf_stream_release(&stream);
    *end = frame.end;
    return status;
}

rf_status rf_shard_measure(rf_shard *shard, rf_stream *stream, rf_frame *frame, rf_error *error) {
    rf_shard_seek(shard, stream, frame->start);
    RF_TRY(shard->container->measure(stream, shard->source->max_record_bytes, frame, error));
    bool over_cap = !rf_source_allows(shard->source, frame->payload_size);
    /* A compressed stream would have to hold the record to find out whether it is all there. */
    if (!(over_cap && stream->compressed) && !rf_stream_reaches(stream, frame->end))
        return rf_fail_cut(stream, frame->end, error);
    if (!over_cap)
        return RF_OK;
    if (stream->compressed && frame->end - frame->start > RF_SEARCH_LIMIT)
        frame->end = RF_NOWHERE;
    return rf_source_refuse(shard->source, frame->payload_size, "the record claims", error);
}

rf_status rf_source_refuse(const rf_source *source, uint64_t size, const char *subject,
                           rf_error *error) {
    return rf_fail(error, RF_OVER_CAP,
                   "%s %" PRIu64 " bytes, more than max_record_bytes=%" PRIu64
                   "; raise that if the record is real",
                   subject, size, source->max_record_bytes);
}
