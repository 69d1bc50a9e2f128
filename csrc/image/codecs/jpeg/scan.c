#include "image/codecs/jpeg/scan.h"

#include "image/codecs/jpeg/kernels.h"

enum { RST0 = 0xD0, RESTART_MARKERS = 8, EOI = 0xD9, MARKER_BYTES = 2 };

/* A seek point is the bits read so far, then each predictor. A picture's lie within 1,024 of 0. */
enum { PREDICTOR_BITS = 12, POSITION_BITS = 64 - RF_JPEG_COMPONENTS * PREDICTOR_BITS };
enum { PREDICTOR_BIAS = 1 << (PREDICTOR_BITS - 1) };

/* Negative once bits from beyond the data have been used. */
static ptrdiff_t bits_left(const rf_scan *scan) {
    return (scan->end - scan->reader.next) * 8 + (ptrdiff_t)scan->reader.count;
}

/* `bits` may be at most all that the buffer holds. */
static void leave_bits(rf_scan *scan, size_t bits) {
    const uint8_t *first = scan->end - (bits + 7) / 8;
    size_t used = -bits % 8;
    uint64_t buffer = __builtin_bswap64(rf_load_u64(first)) << used;
    scan->reader = (rf_bit_reader){buffer, 56 - used, first + 7};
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
    scan->unstuffed += done.written;

    /* Short of a marker, stuffing can only have halved the bytes, which leaves enough for an MCU.
     * At one, an MCU may run on into stale bytes; bits_left tells afterwards. */
    _Static_assert(RF_SCAN_BYTES / 2 > RF_MCU_REACH + 16, "a top-up must make progress");
    scan->safe = scan->at_marker ? scan->end + 8 : scan->end - RF_MCU_REACH;
    leave_bits(scan, bits + done.written * 8);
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
static bool marker_is_next(const rf_scan *scan, int code) {
    rf_bytes rest = scan->stuffed;
    return bits_left(scan) < 8 && rest.size >= MARKER_BYTES && rest.data[0] == 0xFF &&
           rest.data[1] == code;
}

bool rf_scan_is_at_end(const rf_scan *scan) {
    return marker_is_next(scan, EOI);
}

static bool restart(rf_scan *scan) {
    if (!marker_is_next(scan, RST0 + scan->restarts++ % RESTART_MARKERS))
        return false;
    scan->stuffed.data += MARKER_BYTES;
    scan->stuffed.size -= MARKER_BYTES;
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

size_t rf_scan_bits_read(const rf_scan *scan) {
    return scan->unstuffed * 8 - (size_t)bits_left(scan);
}

uint64_t rf_scan_seek_point(const rf_scan *scan) {
    uint64_t seek_point = rf_scan_bits_read(scan);
    if (seek_point >> POSITION_BITS)
        return 0;
    for (int32_t i = 0; i < RF_JPEG_COMPONENTS; i++) {
        uint32_t biased = (uint32_t)(scan->predictors[i] + PREDICTOR_BIAS);
        if (biased >> PREDICTOR_BITS)
            return 0;
        seek_point = seek_point << PREDICTOR_BITS | biased;
    }
    return seek_point;
}

/* The bytes on the way are still unstuffed, which takes a tenth of the time of skipping them. */
bool rf_scan_jump(rf_scan *scan, uint64_t seek_point, int32_t mcus) {
    size_t target = seek_point >> (64 - POSITION_BITS);
    if (target < rf_scan_bits_read(scan))
        return false;
    while (target > scan->unstuffed * 8) {
        leave_bits(scan, 0);
        if (!scan->at_marker)
            top_up(scan);
        else if (!restart(scan))
            return false;
    }
    leave_bits(scan, scan->unstuffed * 8 - target);
    for (int32_t i = RF_JPEG_COMPONENTS - 1; i >= 0; i--, seek_point >>= PREDICTOR_BITS)
        scan->predictors[i] = (int32_t)(seek_point % (1 << PREDICTOR_BITS)) - PREDICTOR_BIAS;
    if (scan->restart_interval)
        scan->until_restart = scan->restart_interval - 1 - (mcus - 1) % scan->restart_interval;
    return true;
}
