#include "records/io/prefetch.h"

enum {
    LEAST_DISTANCE = 1 << 20,
    MOST_DISTANCE = 16 << 20,
    READS_IN_THE_DISTANCE = 32,
    NANOSECONDS_FOR_A_BYTE = 4, /* Network storage gives about 250 MB a second. */
    LEAST_GAP = 256 << 10,      /* Indexing probes a file of larger records instead. */
    MOST_GAP = 2 << 20,
};

static void ask_ahead(rf_prefetch *prefetch, rf_file *file) {
    uint64_t from = RF_MAX(prefetch->read_end, prefetch->asked_end);
    uint64_t most = RF_MIN(MOST_DISTANCE, file->size);
    prefetch->distance = RF_MIN(RF_MAX(2 * prefetch->distance, LEAST_DISTANCE), most);
    uint64_t end = RF_MIN(prefetch->read_end + prefetch->distance, file->size);
    if (from < end) {
        rf_file_prefetch(file, from, end - from);
        prefetch->asked_end = end;
    }
}

rf_status rf_prefetch_read(rf_prefetch *prefetch, rf_file *file, uint64_t offset, void *into,
                           size_t size, rf_error *error) {
    rf_wait_gauge_start(&prefetch->gauge);
    RF_TRY(rf_file_read_unchecked(file, offset, into, size, error));
    rf_wait_gauge_stop(&prefetch->gauge, size);
    uint64_t gap = offset - RF_MIN(prefetch->read_end, offset);
    prefetch->usual_gap = (3 * prefetch->usual_gap + RF_MIN(gap, 2 * MOST_GAP)) / 4;
    prefetch->read_end = offset + size;
    uint64_t waited = prefetch->gauge.waited;
    if (!waited)
        return RF_OK;
    /* A wait for bytes that were asked for shows the storage's rate, and not its latency. */
    if (offset >= prefetch->asked_end)
        prefetch->gap_of_wait =
            RF_MIN(RF_MAX(waited / NANOSECONDS_FOR_A_BYTE, LEAST_GAP), MOST_GAP);
    if (prefetch->usual_gap <= prefetch->gap_of_wait)
        ask_ahead(prefetch, file);
    return RF_OK;
}

size_t rf_prefetch_least_read(const rf_prefetch *prefetch, uint64_t offset) {
    return offset < prefetch->asked_end ? prefetch->distance / READS_IN_THE_DISTANCE : 0;
}
