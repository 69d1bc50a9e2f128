#include "records/containers/container.h"

#include <inttypes.h>

extern const rf_container rf_tfrecord, rf_recordio, rf_webdataset;

/* TFRecord comes first because a checksum is stronger evidence than a magic word. */
const rf_container *const rf_containers[] = {&rf_tfrecord, &rf_recordio, &rf_webdataset, NULL};

const rf_container *rf_container_named(const char *name) {
    for (int i = 0; rf_containers[i]; i++)
        if (strcmp(rf_containers[i]->name, name) == 0)
            return rf_containers[i];
    return NULL;
}

const rf_container *rf_container_of(rf_bytes head) {
    for (int i = 0; rf_containers[i]; i++)
        if (rf_containers[i]->begins(head))
            return rf_containers[i];
    return NULL;
}

rf_status rf_fail_cut(const rf_stream *stream, uint64_t end, rf_error *error) {
    const char *fault = rf_stream_fault(stream);
    if (fault)
        return rf_fail(
            error, RF_CORRUPT_RECORD,
            "the compressed stream cannot be read from here on: %s; fetch the file again", fault);
    return rf_fail(error, RF_CORRUPT_RECORD,
                   "the file ends inside this record: it is cut short by at least %" PRIu64
                   " bytes%s; fetch it again",
                   end > stream->size ? end - stream->size : 1,
                   stream->compressed ? " when inflated" : "");
}
