#include "image/codecs/jpeg/progressive/script.h"

#include "image/codecs/jpeg/huffman.h"
#include "image/codecs/jpeg/markers.h"

enum { TABLES_OF_A_KIND = 4, MOST_SHIFT = 13, UNSENT = -1 };

/* What the segments so far have set. */
typedef struct {
    const rf_jpeg_frame *frame;
    const uint8_t *codes[2][TABLES_OF_A_KIND]; /* DC, then AC. */
    int32_t restart_interval;
    int8_t bits_to_come[RF_JPEG_COMPONENTS][RF_BLOCK_AREA]; /* Or UNSENT. */
} progress;

static size_t symbol_count(const uint8_t *code) {
    size_t count = 0;
    for (int32_t i = 0; i < RF_MAX_CODE_BITS; i++)
        count += code[i];
    return count;
}

static bool read_codes(progress *state, rf_bytes segment) {
    while (segment.size > RF_MAX_CODE_BITS) {
        size_t kind = segment.data[0] >> 4, number = segment.data[0] & 15;
        size_t symbols = symbol_count(segment.data + 1), size = 1 + RF_MAX_CODE_BITS + symbols;
        if (kind > 1 || number >= TABLES_OF_A_KIND || symbols > 256 || size > segment.size)
            return false;
        state->codes[kind][number] = segment.data + 1;
        segment = (rf_bytes){segment.data + size, segment.size - size};
    }
    return !segment.size;
}

/* As in libjpeg, no codeword may be all ones. */
static bool is_valid(const uint8_t *code, bool dc) {
    int32_t used = 0;
    for (int32_t i = 0; i < RF_MAX_CODE_BITS; i++)
        used = 2 * used + code[i];
    for (size_t i = dc ? symbol_count(code) : 0; i--;)
        if (code[RF_MAX_CODE_BITS + i] > RF_MAX_DC_SIZE)
            return false;
    return used < 1 << RF_MAX_CODE_BITS;
}

static bool advance(progress *state, const rf_scan_header *scan, int32_t component) {
    int8_t *to_come = state->bits_to_come[component];
    if (scan->first && to_come[0] == UNSENT)
        return false;
    for (int32_t i = scan->first; i <= scan->last; i++) {
        if (to_come[i] != (scan->refines ? scan->shift + 1 : UNSENT))
            return false;
        to_come[i] = (int8_t)scan->shift;
    }
    return true;
}

/* Components must come in the frame's order. Of two with one id, the second is never found. */
static bool read_components(progress *state, rf_scan_header *scan, const uint8_t *selectors) {
    const rf_jpeg_frame *frame = state->frame;
    for (int32_t i = 0; i < scan->component_count; i++, selectors += 2) {
        int32_t component = 0;
        while (frame->components[component].id != selectors[0])
            if (++component == frame->component_count)
                return false;
        if ((i && component <= scan->components[i - 1]) || !advance(state, scan, component))
            return false;
        scan->components[i] = component;
        bool dc = !scan->first;
        if (dc && scan->refines)
            continue;
        int32_t number = dc ? selectors[1] >> 4 : selectors[1] & 15;
        if (number >= TABLES_OF_A_KIND || !(scan->codes[i] = state->codes[!dc][number]) ||
            !is_valid(scan->codes[i], dc))
            return false;
    }
    return true;
}

static bool read_scan_header(progress *state, rf_bytes segment, rf_scan_header *scan) {
    int32_t count = segment.size ? segment.data[0] : 0;
    if (!count || count > RF_JPEG_COMPONENTS || segment.size != 4 + 2 * (size_t)count)
        return false;
    const uint8_t *band = segment.data + 1 + 2 * count;
    int32_t last_shift = band[2] >> 4;
    *scan = (rf_scan_header){.component_count = count,
                             .first = band[0],
                             .last = band[1],
                             .shift = band[2] & 15,
                             .refines = last_shift,
                             .restart_interval = state->restart_interval};
    bool has_band = scan->first
                        ? count == 1 && scan->first <= scan->last && scan->last < RF_BLOCK_AREA
                        : !scan->last;
    return has_band && scan->shift <= MOST_SHIFT &&
           (!scan->refines || last_shift == scan->shift + 1) &&
           read_components(state, scan, segment.data + 1);
}

static bool is_complete(const progress *state) {
    for (int32_t component = 0; component < state->frame->component_count; component++)
        for (int32_t i = 0; i < RF_BLOCK_AREA; i++)
            if (state->bits_to_come[component][i])
                return false;
    return true;
}

/* libjpeg-turbo has accepted the header, so only later segments can be of an unwelcome kind. */
static bool read_segment(progress *state, int marker, rf_bytes segment, bool in_header) {
    if (marker == RF_DHT) /* An empty one may have a length below 2, which libjpeg refuses. */
        return segment.size && read_codes(state, segment);
    if (marker != RF_DRI)
        return in_header || marker == RF_COM || (marker >= RF_APP0 && marker <= RF_APP15);
    if (segment.size != 2)
        return false;
    state->restart_interval = segment.data[0] << 8 | segment.data[1];
    return true;
}

bool rf_scan_script_read(rf_scan_script *script, const rf_image_source *source,
                         const rf_jpeg_frame *frame) {
    progress state = {.frame = frame};
    memset(state.bits_to_come, UNSENT, sizeof state.bits_to_come);
    const uint8_t *start = source->encoded.data;
    rf_bytes file = {start, (size_t)(frame->scan.data - start) + frame->scan.size}, segment;
    script->count = 0;
    for (size_t at = 2; at < file.size;) {
        size_t expected = at + 4;
        int marker;
        if (!rf_jpeg_next_segment(file, &at, &marker, &segment))
            return false;
        if (marker == RF_EOI)
            return at + 2 == expected && is_complete(&state);
        if (script->count && segment.data != start + expected)
            return false;
        if (marker != RF_SOS) {
            if (!read_segment(&state, marker, segment, !script->count))
                return false;
            continue;
        }
        if (script->count >= RF_MIN(RF_MOST_SCANS, source->max_scans))
            return false;
        rf_scan_header *scan = &script->scans[script->count++];
        if (!read_scan_header(&state, segment, scan))
            return false;
        scan->coded = rf_jpeg_coded_data((rf_bytes){start + at, file.size - at});
        at += scan->coded.size;
    }
    return frame->lacks_end_marker && is_complete(&state);
}
