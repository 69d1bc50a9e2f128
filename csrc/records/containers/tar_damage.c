/* Telling which samples damage in a tar has touched. Only headers have checksums, and nothing says
 * how many members a sample has. So a sample beside damage counts as whole only if it has as many
 * as the first samples of its file. Every verdict depends on the file alone, and not on where the
 * reading began, so that all readers agree on positions. */
#include "records/containers/tar.h"

enum {
    END_MARKER = 2 * RF_TAR_BLOCK,
    USUAL_PADDING = 20 * RF_TAR_BLOCK, /* GNU tar and Python pad an archive to a multiple of it. */
    LARGEST_PADDING = 1 << 20,
    NEARBY = 1 << 20, /* How far past damage a sample's other members are looked for. */
    SEARCH_STEP = 64 << 10,
    SURVEYED_SAMPLES = 8,
};

static uint64_t end_of_zeros(rf_stream *stream, uint64_t at, uint64_t most) {
    for (uint64_t limit = at + most; at < limit;) {
        rf_bytes bytes = rf_stream_peek(stream, at, 1);
        size_t zeros = 0, size = RF_MIN(bytes.size, limit - at);
        while (zeros + sizeof(uint64_t) <= size && !rf_load_u64(bytes.data + zeros))
            zeros += sizeof(uint64_t);
        while (zeros < size && !bytes.data[zeros])
            zeros++;
        at += zeros;
        if (zeros < size || !size)
            break;
    }
    return at;
}

static bool are_zeros(rf_stream *stream, uint64_t start, uint64_t end) {
    return end_of_zeros(stream, start, end - start) == end;
}

static bool is_header(rf_stream *stream, uint64_t offset) {
    return rf_tar_begins(rf_stream_peek(stream, offset, RF_TAR_BLOCK));
}

/* The first sound entry in [from, limit), at any alignment. Bytes are forgotten unless `keep`. */
static uint64_t find_entry(rf_stream *stream, uint64_t from, uint64_t limit, bool keep) {
    for (uint64_t at = from; at < limit;) {
        if (!keep)
            rf_stream_forget(stream, at);
        bool held = rf_stream_holds(stream, at, RF_TAR_BLOCK);
        rf_bytes bytes = rf_stream_peek(stream, at, held ? RF_TAR_BLOCK : SEARCH_STEP);
        if (bytes.size < RF_TAR_BLOCK)
            break;
        size_t starts = RF_MIN(bytes.size - RF_TAR_BLOCK + 1, limit - at);
        const uint8_t *first = bytes.data + RF_TAR_MAGIC_OFFSET;
        const uint8_t *magic =
            memmem(first, starts + sizeof RF_TAR_MAGIC - 2, RF_TAR_MAGIC, sizeof RF_TAR_MAGIC - 1);
        at += magic ? (size_t)(magic - first) : starts;
        rf_tar_entry entry;
        if (magic && rf_tar_entry_at(stream, at++, &entry) == RF_TAR_SOUND)
            return at - 1;
    }
    return RF_NOWHERE;
}

/* Whether the zeros in [start, end) are an end marker, padded to `unit` from `archive` on. */
static bool pads_archive(uint64_t archive, uint64_t start, uint64_t end, uint64_t unit) {
    return end - start >= END_MARKER && end - start < END_MARKER + unit &&
           (end - archive) % unit == 0;
}

/* Whether the last block of the last entry's data is all zeros. */
static bool has_blank_tail(rf_stream *stream, const rf_tar_sample *sample) {
    return sample->last_size && are_zeros(stream, sample->next - RF_TAR_BLOCK, sample->next);
}

/* Whether the last entry's data visibly ends where its header says: zeros start just there. */
static bool has_sharp_tail(rf_stream *stream, const rf_tar_sample *sample) {
    uint64_t end = sample->last_data + sample->last_size;
    return !sample->last_size ||
           (!are_zeros(stream, end - 1, end) && are_zeros(stream, end, sample->next));
}

/* What the first samples of a file are like. */
typedef struct {
    size_t fewest; /* Members. 0 if no sample was seen with sound headers on both sides. */
    size_t most;
    bool blank_tails;
} usual_sample;

/* Reads through a stream of its own, since a compressed one cannot go back. */
static usual_sample survey(rf_stream *stream) {
    usual_sample usual = {0};
    if (stream->failure.status != RF_OK)
        return usual;
    rf_stream head = {.budget = stream->budget, .buffered_only = stream->buffered_only};
    rf_stream_seek(&head, stream->file, stream->compressed, 0);
    rf_tar_sample sample;
    bool sound_start = true;
    uint64_t at = 0;
    for (int i = 0; i < SURVEYED_SAMPLES && at < (usual.fewest ? NEARBY : RF_SEARCH_LIMIT); i++) {
        rf_stream_forget(&head, at);
        rf_tar_walk(&head, at, head.compressed ? at + RF_LONG_RUN : RF_NOWHERE, &sample);
        usual.most = RF_MAX(usual.most, sample.count);
        bool sound_end = sample.stop == RF_AT_NEXT_SAMPLE;
        if (sound_start && sound_end) {
            usual.fewest = usual.fewest ? RF_MIN(usual.fewest, sample.count) : sample.count;
            usual.blank_tails |= has_blank_tail(&head, &sample);
        }
        sound_start = sound_end;
        at = sound_end
                 ? sample.next
                 : find_entry(&head, RF_MAX(sample.last_data, at + 1), RF_SEARCH_LIMIT, false);
    }
    if (head.unchecked)
        rf_stream_check_unchanged(&head);
    if (head.failure.status != RF_OK)
        stream->failure = head.failure;
    rf_stream_release(&head);
    return usual;
}

static bool has_all_members(const rf_tar_sample *sample, usual_sample usual) {
    return usual.fewest && sample->count >= usual.most;
}

static void walk_nearby(rf_stream *stream, uint64_t from, rf_tar_sample *sample) {
    rf_tar_walk(stream, from, stream->compressed ? from + RF_LONG_RUN : RF_NOWHERE, sample);
}

/* Whether `other` has members that belong to `sample`, and that it lacks. */
static bool lacks(const rf_tar_sample *sample, const rf_tar_sample *other) {
    return rf_tar_key_is(&sample->key, (rf_bytes){other->key.data, other->key.size}) &&
           other->extensions & ~sample->extensions;
}

/* Gives `member` the key and extension that the bad header after `sample` still shows, if any. */
static void read_bad_header(rf_stream *stream, const rf_tar_sample *sample, rf_tar_sample *member) {
    member->key.size = member->extensions = 0;
    if (sample->stop != RF_AT_BAD_HEADER)
        return;
    rf_bytes block = rf_stream_peek(stream, sample->bad_block, RF_TAR_BLOCK);
    if (block.size < RF_TAR_BLOCK)
        return;
    rf_tar_entry entry;
    rf_tar_parse_damaged(block.data, &entry);
    rf_tar_key_set(&member->key, entry.key);
    member->extensions = rf_tar_extension_bit(entry.extension);
}

static bool ends_file(rf_stream *stream, const rf_tar_sample *sample, uint64_t end) {
    uint64_t start = sample->next;
    if (end - start == END_MARKER || pads_archive(0, start, end, USUAL_PADDING))
        return true;
    for (uint64_t unit = 2 * END_MARKER; unit <= LARGEST_PADDING; unit *= 2)
        if (unit > USUAL_PADDING && pads_archive(0, start, end, unit))
            return true;
    /* Earlier damage, or another archive before this one, may have moved the padding. */
    return end - start >= END_MARKER && end - start < END_MARKER + USUAL_PADDING &&
           has_sharp_tail(stream, sample);
}

/* Members that were zeroed can look just like the joint between two archives, unless the samples
 * on its sides show a loss. */
static bool joins_archives(rf_stream *stream, const rf_tar_sample *before, uint64_t end) {
    uint64_t start = before->next;
    if (!(end - start == END_MARKER || pads_archive(0, start, end, USUAL_PADDING)) ||
        !is_header(stream, end))
        return false;
    if (!before->count)
        return true;
    usual_sample usual = survey(stream);
    if (before->count < usual.fewest ||
        (usual.fewest && !usual.blank_tails && has_blank_tail(stream, before)))
        return false;
    rf_tar_sample after;
    walk_nearby(stream, end, &after);
    if (lacks(before, &after))
        return false;
    size_t count = after.count;
    if (!count || count >= usual.fewest || after.stop == RF_AT_LIMIT)
        return true;
    if (after.stop != RF_AT_NEXT_SAMPLE)
        return false;
    walk_nearby(stream, after.next, &after); /* The second archive may have smaller samples. */
    return after.count <= count;
}

uint64_t rf_tar_end_of_archive(rf_stream *stream, const rf_tar_sample *sample) {
    uint64_t end = end_of_zeros(stream, sample->next, END_MARKER + LARGEST_PADDING);
    bool ends = rf_stream_ends_at(stream, end) ? ends_file(stream, sample, end)
                                               : joins_archives(stream, sample, end);
    return ends ? end : RF_NOWHERE;
}

/* A run of entries, each beginning where the one before ends, and the zeros that follow it. */
typedef struct {
    uint64_t end, zeros_end;
    bool is_long;
} entry_run;

static entry_run follow_run(rf_stream *stream, uint64_t start) {
    uint64_t at = start;
    for (rf_tar_entry entry; rf_tar_entry_at(stream, at, &entry) == RF_TAR_SOUND;) {
        uint64_t end = at + rf_tar_entry_size(&entry);
        if (end - start > RF_LONG_RUN && end <= stream->size)
            return (entry_run){end, end, true};
        if (!rf_stream_reaches(stream, end))
            break;
        at = end;
    }
    return (entry_run){at, end_of_zeros(stream, at, 2 * (END_MARKER + USUAL_PADDING)), false};
}

/* Where the file's own entries go on inside the last entry's claim, if that lost bytes or claims
 * too many. Unlike those of a tar that is stored there, they pass the claim or end the file. */
static uint64_t find_inside_claim(rf_stream *stream, const rf_tar_sample *sample, uint64_t limit) {
    uint64_t claim = sample->next, at = sample->last_data;
    bool overruns = sample->stop == RF_AT_OVERRUN;
    if (!sample->last_size)
        return RF_NOWHERE;
    while ((at = find_entry(stream, at, RF_MIN(claim, limit), true)) != RF_NOWHERE) {
        entry_run run = follow_run(stream, at);
        while (run.is_long && run.end < RF_MIN(claim, limit) && !overruns)
            run = follow_run(stream, run.end);
        bool is_stored = at == sample->last_data && claim >= run.end &&
                         pads_archive(at, run.end, claim, USUAL_PADDING);
        bool ends_file = run.zeros_end - run.end >= END_MARKER && !is_stored &&
                         rf_stream_ends_at(stream, run.zeros_end);
        if (run.end > claim || run.is_long || (ends_file && run.end + END_MARKER != claim))
            return at;
        at = RF_MAX(run.end, at + 1);
    }
    return RF_NOWHERE;
}

/* Whether the damage began no earlier than where the last member ends. */
static bool spares_last_member(rf_stream *stream, const rf_tar_sample *sample) {
    uint64_t end = sample->end, data_end = sample->last_data + sample->last_size;
    if (sample->next > end || !sample->last_size)
        return true;
    if (sample->stop == RF_AT_OVERRUN || !are_zeros(stream, data_end, end))
        return false;
    uint64_t zeros_end = end_of_zeros(stream, end, RF_TAR_BLOCK);
    bool in_place = sample->stop == RF_AT_CUT ||
                    rf_tar_resembles_header(rf_stream_peek(stream, end, RF_TAR_BLOCK));
    if (zeros_end == end && in_place)
        return true;
    /* Less than a block of zeros may be another member's padding, which lost bytes brought here. */
    bool could_be_moved =
        zeros_end > end ? sample->stop != RF_AT_ZEROS && !in_place : data_end == end;
    return !could_be_moved && has_sharp_tail(stream, sample) &&
           find_inside_claim(stream, sample, RF_NOWHERE) == RF_NOWHERE;
}

bool rf_tar_is_spared(rf_stream *stream, const rf_tar_sample *sample) {
    /* A file that ends with a member has no bytes left that could stand for the cut. */
    if (rf_stream_ends_at(stream, sample->end) && !rf_stream_fault(stream))
        return false;
    rf_tar_sample later;
    read_bad_header(stream, sample, &later);
    if (lacks(sample, &later) || !spares_last_member(stream, sample) ||
        !has_all_members(sample, survey(stream)))
        return false;
    uint64_t at = sample->stop == RF_AT_OVERRUN
                      ? RF_NOWHERE
                      : find_entry(stream, sample->next + 1, sample->next + NEARBY, true);
    if (at == RF_NOWHERE)
        return true;
    rf_tar_walk(stream, at, at + NEARBY, &later);
    return !lacks(sample, &later);
}

/* Where the member with the damaged header at `block` ends, if its size still spans a tar. */
static uint64_t end_of_stored_tar(rf_stream *stream, uint64_t block) {
    rf_bytes bytes = rf_stream_peek(stream, block, RF_TAR_BLOCK);
    if (bytes.size < RF_TAR_BLOCK)
        return RF_NOWHERE;
    rf_tar_entry entry;
    rf_tar_parse_damaged(bytes.data, &entry);
    uint64_t end = block + rf_tar_entry_size(&entry);
    bool spans_tar = entry.size > END_MARKER && !(stream->compressed && entry.size > RF_LONG_RUN) &&
                     is_header(stream, block + RF_TAR_BLOCK) && rf_stream_reaches(stream, end) &&
                     are_zeros(stream, end - END_MARKER, end);
    return spans_tar ? end : RF_NOWHERE;
}

/* Whether the run from `start` ends as a tar would that is stored in the member damaged at `block`.
 * That member's data follows one header, or a pax header with its records and then one. */
static bool is_stored_tar(rf_stream *stream, uint64_t block, uint64_t start, entry_run run) {
    uint64_t zeros = run.zeros_end - run.end, data = block + RF_TAR_BLOCK;
    if (rf_stream_ends_at(stream, run.zeros_end)) /* Too many zeros for one archive's end. */
        return start == data && zeros >= END_MARKER + USUAL_PADDING;
    if (!is_header(stream, run.zeros_end))
        return false;
    if (start == data && zeros == END_MARKER)
        return true;
    if (start != data && pads_archive(0, run.end, run.zeros_end, USUAL_PADDING))
        return false;
    return pads_archive(data, run.end, run.zeros_end, USUAL_PADDING) ||
           pads_archive(data + 2 * RF_TAR_BLOCK, run.end, run.zeros_end, USUAL_PADDING);
}

/* The first of the file's own entries after the damage that `sample` stopped at. */
static uint64_t find_way_back(rf_stream *stream, const rf_tar_sample *sample, uint64_t limit) {
    uint64_t at = find_inside_claim(stream, sample, limit);
    if (at != RF_NOWHERE || sample->stop == RF_AT_OVERRUN)
        return at;
    at = end_of_stored_tar(stream, sample->bad_block);
    if (at != RF_NOWHERE)
        return find_entry(stream, at, limit, false);
    at = find_entry(stream, sample->next + 1, limit, false);
    if (at == RF_NOWHERE)
        return at;
    rf_stream_forget(stream, at);
    entry_run run = follow_run(stream, at);
    return !run.is_long && is_stored_tar(stream, sample->bad_block, at, run)
               ? find_entry(stream, run.zeros_end, limit, false)
               : at;
}

uint64_t rf_tar_recover(rf_stream *stream, uint64_t start, uint64_t limit) {
    rf_tar_sample damaged, named, after;
    rf_tar_entry entry;
    rf_tar_walk(stream, start, stream->compressed ? limit : RF_NOWHERE, &damaged);
    if (damaged.stop == RF_AT_LIMIT)
        return RF_NOWHERE;
    read_bad_header(stream, &damaged, &named); /* Now, since the search forgets it. */
    uint64_t at = find_way_back(stream, &damaged, limit);
    if (at == RF_NOWHERE)
        return at;
    bool lost_name = rf_tar_entry_at(stream, at, &entry) == RF_TAR_SOUND && entry.name_may_be_cut &&
                     rf_tar_entry_size(&entry) <= RF_MIN(stream->size - at, RF_LONG_RUN);
    walk_nearby(stream, lost_name ? at + rf_tar_entry_size(&entry) : at, &after);
    if (after.stop == RF_AT_LIMIT)
        rf_tar_walk(stream, after.start, after.start + RF_SEARCH_LIMIT, &after);
    if (!lacks(&after, &named) && !lacks(&after, &damaged) &&
        has_all_members(&after, survey(stream)))
        return after.start;

    /* The rest of a sample goes with the damage. So does the end of an archive after it. */
    if (after.stop == RF_AT_ZEROS) {
        after.count = 0;
        uint64_t end = rf_tar_end_of_archive(stream, &after);
        return end == RF_NOWHERE ? after.next : end;
    }
    bool goes_on = after.stop != RF_AT_OVERRUN && after.stop != RF_AT_LIMIT;
    return goes_on ? after.next : RF_NOWHERE;
}
