#include "records/episodes/cut.h"

/* How many of a map entry's value, its list and one run of that must enclose a form's spans. */
static const unsigned WRAPPERS[] = {
    [RF_SPAN_PACKED] = 3, [RF_SPAN_FIELDS] = 2, [RF_SPAN_FEATURE] = 0,
    [RF_SPAN_ENTRY] = 0,  [RF_SPAN_PIECES] = 2,
};

/* One track of a cut. */
typedef struct {
    const rf_cut *cut;
    const rf_track *track;
    const rf_spans *spans;
} track_cut;

typedef struct {
    rf_fetch read;
    void *context;
    uint8_t *at;
    rf_error *error;
} writer;

/* The size of `size` bytes within `depth` nested fields. */
static size_t wrapped(size_t size, unsigned depth) {
    while (depth--)
        size += 2 + (63 - __builtin_clzll(size | 1)) / 7;
    return size;
}

static void put_header(writer *out, unsigned number, size_t size) {
    *out->at++ = RF_TAG(number, RF_WIRE_DELIMITED);
    for (; size >= 0x80; size >>= 7)
        *out->at++ = (uint8_t)size | 0x80;
    *out->at++ = (uint8_t)size;
}

static rf_status put_span(writer *out, uint32_t start, uint32_t end) {
    out->at += end - start;
    return out->read(out->context, start, out->at - (end - start), end - start, out->error);
}

static track_cut part_of(const rf_cut *cut, size_t track) {
    return (track_cut){cut, &cut->tracks->items[track], &cut->map->tracks[track]};
}

static size_t step_at(const track_cut *part, size_t i) {
    int64_t step = (int64_t)part->cut->step + part->track->offsets[i];
    return part->spans->per_episode || step < 0 ? 0 : RF_MIN((size_t)step, part->cut->steps - 1);
}

static uint32_t bound(const track_cut *part, size_t i) {
    return rf_spans_bound(part->cut->map, part->spans, i);
}

static uint32_t piece_start(const track_cut *part, size_t piece) {
    return bound(part, part->cut->steps + 1 + 2 * piece);
}

static uint32_t piece_end(const track_cut *part, size_t piece) {
    return bound(part, part->cut->steps + 2 + 2 * piece);
}

static size_t step_size(const track_cut *part, size_t step) {
    if (part->spans->form != RF_SPAN_PIECES)
        return bound(part, step + 1) - bound(part, step);
    size_t size = 0;
    for (size_t piece = bound(part, step); piece < bound(part, step + 1); piece++)
        size += wrapped(piece_end(part, piece) - piece_start(part, piece), 1);
    return size;
}

static size_t content_size(const track_cut *part) {
    if (!part->spans->table)
        return part->track->offset_count * part->spans->size;
    size_t size = 0;
    for (size_t i = 0; i < part->track->offset_count; i++)
        size += step_size(part, step_at(part, i));
    return size;
}

static size_t entry_size(const track_cut *part, size_t content) {
    return wrapped(part->track->key.size, 1) + wrapped(content, WRAPPERS[part->spans->form]);
}

static size_t features_size(const rf_cut *cut) {
    size_t size = 0;
    for (size_t track = 0; track < cut->tracks->count; track++) {
        track_cut part = part_of(cut, track);
        if (part.spans->form != RF_SPAN_MISSING)
            size += wrapped(entry_size(&part, content_size(&part)), 1);
    }
    return size;
}

size_t rf_cut_size(const rf_cut *cut) {
    return wrapped(features_size(cut), 1);
}

/* Writes the steps from `first` up to `end`. */
static rf_status put_steps(writer *out, const track_cut *part, size_t first, size_t end) {
    uint32_t low = bound(part, first), high = bound(part, end);
    if (part->spans->form == RF_SPAN_PIECES) {
        for (size_t piece = low; piece < high; piece++) {
            put_header(out, RF_LIST_VALUE, piece_end(part, piece) - piece_start(part, piece));
            RF_TRY(put_span(out, piece_start(part, piece), piece_end(part, piece)));
        }
        return RF_OK;
    }
    uint8_t *written = out->at;
    RF_TRY(put_span(out, low, high));
    /* With a new tag each step is a value of the entry, and protobuf joins those. */
    for (size_t step = first; part->spans->form == RF_SPAN_FEATURE && step < end; step++)
        written[bound(part, step) - low] = RF_TAG(RF_ENTRY_VALUE, RF_WIRE_DELIMITED);
    return RF_OK;
}

/* Consecutive steps share a read, and one that comes again straight away needs none. */
static rf_status put_content(writer *out, const track_cut *part) {
    size_t count = part->track->offset_count;
    for (size_t i = 0; i < count;) {
        size_t first = step_at(part, i), last = first;
        while (++i < count && step_at(part, i) == last + 1)
            last++;
        RF_TRY(put_steps(out, part, first, last + 1));
        for (; i < count && step_at(part, i) == last; i++) {
            size_t size = step_size(part, last);
            memcpy(out->at, out->at - size, size);
            out->at += size;
        }
    }
    return RF_OK;
}

static rf_status put_entry(writer *out, const track_cut *part) {
    rf_bytes key = part->track->key;
    size_t content = content_size(part);
    put_header(out, RF_MAP_ENTRY, entry_size(part, content));
    put_header(out, RF_ENTRY_KEY, key.size);
    memcpy(out->at, key.data, key.size);
    out->at += key.size;
    const unsigned numbers[] = {RF_ENTRY_VALUE, part->track->kind, RF_LIST_VALUE};
    for (unsigned level = 0, depth = WRAPPERS[part->spans->form]; level < depth; level++)
        put_header(out, numbers[level], wrapped(content, depth - 1 - level));
    return put_content(out, part);
}

rf_status rf_cut_write(const rf_cut *cut, rf_fetch read, void *context, uint8_t *into,
                       rf_error *error) {
    writer out = {read, context, into, error};
    put_header(&out, RF_FEATURES, features_size(cut));
    for (size_t track = 0; track < cut->tracks->count; track++) {
        track_cut part = part_of(cut, track);
        if (part.spans->form != RF_SPAN_MISSING)
            RF_TRY(put_entry(&out, &part));
    }
    return RF_OK;
}
