#include "image/jpeg/scan.h"

#include "image/jpeg/kernels.h"

enum { RST0 = 0xD0, RESTART_MARKERS = 8 };

/* Negative once bits from beyond the data have been used. */
static ptrdiff_t bits_left(const rf_scan *scan) {
    return (scan->end - scan->reader.next) * 8 + (ptrdiff_t)scan->reader.count;
}

/* Moves the unread bytes to the front of the buffer, and adds as many as fit. */
static void top_up(rf_scan *scan) {
    size_t bits = (size_t)bits_left(scan), kept = (bits + 7) / 8;
    memmove(scan->buffer, scan->end - kept, kept);
    size_t offered = RF_MIN(scan->stuffed.size, RF_SCAN_BYTES - kept);
    rf_unstuffed done = scan->kernels->unstuff(scan->stuffed.data, offered, scan->buffer + kept);
    /* The last byte on offer may be an 0xFF that was left only because its zero was not. */
    scan->at_marker = done.read + 1 < offered || offered == scan->stuffed.size;
    scan->stuffed = (rf_bytes){scan->stuffed.data + done.read, scan->stuffed.size - done.read};
    scan->end = scan->buffer + kept + done.written;

    /* Short of a marker, stuffing can only have halved the bytes, which leaves enough for an MCU.
     * At one, an MCU may run on into stale bytes; bits_left tells afterwards. */
    _Static_assert(RF_SCAN_BYTES / 2 > RF_MCU_REACH + 16, "a top-up must make progress");
    scan->safe = scan->at_marker ? scan->end + 8 : scan->end - RF_MCU_REACH;

    size_t used = kept * 8 - bits;
    uint64_t window = __builtin_bswap64(rf_load_u64(scan->buffer)) << used;
    scan->reader = (rf_bit_reader){window, 56 - used, scan->buffer + 7};
}

static void start_interval(rf_scan *scan) {
    memset(scan->predictors, 0, sizeof scan->predictors);
    scan->until_restart = scan->restart_interval ? scan->restart_interval : INT32_MAX;
    scan->reader = (rf_bit_reader){.next = scan->buffer};
    scan->end = scan->buffer;
    top_up(scan);
}

void rf_scan_start(rf_scan *scan, const rf_jpeg_frame *frame, const rf_jpeg_kernels *kernels) {
    *scan = (rf_scan){
        .kernels = kernels, .restart_interval = frame->restart_interval, .stuffed = frame->scan};
    start_interval(scan);
}

/* Only the padding of the last byte may come before the marker. */
static bool restart(rf_scan *scan) {
    const uint8_t marker[] = {0xFF, RST0 + scan->restarts++ % RESTART_MARKERS};
    if (bits_left(scan) >= 8 || scan->stuffed.size < sizeof marker ||
        memcmp(scan->stuffed.data, marker, sizeof marker) != 0)
        return false;
    scan->stuffed.data += sizeof marker;
    scan->stuffed.size -= sizeof marker;
    start_interval(scan);
    return true;
}

/* A row has too few blocks to take a predictor from here to overflow. */
static bool predictors_fit(const rf_scan *scan) {
    for (int32_t i = 0; i < RF_JPEG_COMPONENTS; i++)
        if (scan->predictors[i] != (int16_t)scan->predictors[i])
            return false;
    return true;
}

bool rf_scan_read(rf_scan *scan, int32_t count, bool keep) {
    for (int32_t done = 0; done < count;) {
        if (!scan->until_restart && !restart(scan))
            return false;
        if (scan->reader.next > scan->safe)
            top_up(scan);
        int32_t most = RF_MIN(count - done, scan->until_restart);
        int32_t read = keep ? scan->kernels->decode_mcus(scan, done, most)
                            : scan->kernels->skip_mcus(scan, most);
        if (!read || bits_left(scan) < 0)
            return false;
        done += read;
        scan->until_restart -= read;
    }
    return predictors_fit(scan);
}
