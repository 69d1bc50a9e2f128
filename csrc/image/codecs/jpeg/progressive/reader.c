#include "image/codecs/jpeg/progressive/reader.h"

#include "image/codecs/jpeg/markers.h"

/* Moves the unread bytes to the front of the buffer, and adds as many as fit. The position must
 * not be past the end. */
static void top_up(rf_scan_reader *reader) {
    size_t used = reader->position / 8, kept = reader->end / 8 - used;
    memmove(reader->buffer, reader->buffer + used, kept);
    rf_bytes stuffed = reader->stuffed;
    size_t offered = RF_MIN(stuffed.size, RF_READER_BYTES - kept);
    rf_unstuffed done = reader->kernels->unstuff(stuffed.data, offered, reader->buffer + kept);
    reader->stuffed = (rf_bytes){stuffed.data + done.read, stuffed.size - done.read};
    reader->position %= 8;
    reader->end = (kept + done.written) * 8;

    /* The last byte on offer may be an 0xFF that was left only because its zero was not. Short of
     * a marker, stuffing can only have halved the bytes, which leaves enough for a unit. At one, a
     * unit may run on into stale bytes; the position tells afterwards. */
    _Static_assert(RF_READER_BYTES / 2 > RF_UNIT_REACH + 16, "a top-up must make progress");
    bool at_marker = done.read + 1 < offered || offered == stuffed.size;
    reader->safe = at_marker ? reader->end : reader->end - RF_UNIT_REACH * 8;
}

static void start_interval(rf_scan_reader *reader) {
    int32_t interval = reader->header->restart_interval;
    memset(reader->predictors, 0, sizeof reader->predictors);
    reader->ended_blocks = 0;
    reader->until_restart = interval ? interval : INT32_MAX;
    reader->position = reader->end = 0;
    top_up(reader);
}

bool rf_scan_reader_start(rf_scan_reader *reader, const rf_scan_header *header,
                          const rf_jpeg_kernels *kernels, rf_arena *scratch) {
    reader->header = header;
    reader->kernels = kernels;
    reader->block_count = reader->restarts = 0;
    reader->stuffed = header->coded;
    start_interval(reader);
    if (!header->codes[0])
        return true;
    reader->tables = rf_arena_alloc(scratch, header->component_count * sizeof *reader->tables);
    for (int32_t i = 0; reader->tables && i < header->component_count; i++)
        rf_code_table_build(&reader->tables[i], header, header->codes[i]);
    return reader->tables;
}

static bool only_padding_is_left(const rf_scan_reader *reader) {
    return reader->end - reader->position < 8;
}

bool rf_scan_reader_is_at_end(const rf_scan_reader *reader) {
    return only_padding_is_left(reader) && !reader->stuffed.size;
}

static bool restart(rf_scan_reader *reader) {
    rf_bytes rest = reader->stuffed;
    if (!only_padding_is_left(reader) || rest.size < 2 || rest.data[0] != 0xFF ||
        rest.data[1] != RF_RST0 + reader->restarts++ % (RF_RST7 + 1 - RF_RST0))
        return false;
    reader->stuffed = (rf_bytes){rest.data + 2, rest.size - 2};
    start_interval(reader);
    return true;
}

/* A row has too few blocks to take a predictor from here to overflow. */
static bool predictors_fit(const rf_scan_reader *reader) {
    for (int32_t i = 0; i < RF_JPEG_COMPONENTS; i++)
        if (reader->predictors[i] != (int16_t)reader->predictors[i])
            return false;
    return true;
}

bool rf_scan_reader_read(rf_scan_reader *reader, rf_unit_loop *loop, const rf_block_row *rows,
                         int32_t unit, int32_t end) {
    while (unit < end) {
        if (!reader->until_restart && !restart(reader))
            return false;
        if (reader->position > reader->safe)
            top_up(reader);
        int32_t next = loop(reader, rows, unit, unit + RF_MIN(end - unit, reader->until_restart));
        if (next < 0 || reader->position > reader->end)
            return false;
        reader->until_restart -= next - unit;
        unit = next;
    }
    return predictors_fit(reader);
}
