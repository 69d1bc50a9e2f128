/* Tar shards and their samples. Whatever the bytes, streaming must make progress, reading by
 * position must give just the samples that streaming gave, and so must skimming. */
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "records/containers/cursor.h"
#include "records/containers/reader.h"
#include "records/containers/tar.h"
#include "records/io/crc32c.h"
#include "records/payloads/members.h"
#include "records/payloads/number_text.h"
#include "require.h"

enum { MOST_RECORDS = 300, MOST_BYTES = 1 << 17, CHECKSUM_OFFSET = 148 };
enum { COMPRESS = 1, LOW_CAP = 2, LOW_BUDGET = 4 };
enum { ZEROS = 0xFE, ALIGN = 0xFF };

/* A tar is mostly zeros, which would waste the mutations. So ZEROS stands for as many as the next
 * byte says, and ALIGN for those up to the end of the block. */
static size_t expand(rf_bytes input, uint8_t *into) {
    size_t size = 0;
    for (size_t i = 0; i < input.size && size + RF_TAR_BLOCK <= MOST_BYTES; i++) {
        size_t zeros = input.data[i] == ALIGN ? RF_TAR_BLOCK - size % RF_TAR_BLOCK
                       : input.data[i] == ZEROS && i + 1 < input.size ? input.data[++i]
                                                                      : 0;
        memset(into + size, 0, zeros);
        size += zeros;
        if (!zeros)
            into[size++] = input.data[i];
    }
    return size;
}

/* A fuzzer cannot guess checksums, so "SUM!" in place of one becomes it. */
static void seal(uint8_t *data, size_t size) {
    for (uint8_t *mark = data; (mark = memmem(mark, data + size - mark, "SUM!", 4)); mark += 4) {
        if (mark - data < CHECKSUM_OFFSET || data + size - mark < RF_TAR_BLOCK - CHECKSUM_OFFSET)
            continue;
        memset(mark, ' ', 8);
        unsigned sum = 0;
        for (int i = 0; i < RF_TAR_BLOCK; i++)
            sum += mark[i - CHECKSUM_OFFSET];
        snprintf((char *)mark, 8, "%06o", sum & 0777777);
    }
}

static const char *as_file(rf_bytes content, bool compressed) {
    static uint8_t packed[2 * MOST_BYTES];
    static char path[32];
    static int file;
    if (!file)
        snprintf(path, sizeof path, "/proc/self/fd/%d", file = memfd_create("tar", 0));
    if (compressed) {
        uLongf size = sizeof packed;
        compress2(packed, &size, content.data, content.size, 0);
        content = (rf_bytes){packed, size};
    }
    REQUIRE(ftruncate(file, content.size) == 0 &&
            pwrite(file, content.data, content.size, 0) == (ssize_t)content.size);
    return path;
}

static void read_numbers(rf_bytes text) {
    int64_t *integers = malloc(rf_count_words(text) * sizeof *integers);
    float *floats = malloc(rf_count_words(text) * sizeof *floats);
    bool whole = rf_text_to_int64(text, integers);
    REQUIRE(rf_text_to_float32(text, floats) || !whole);
    free(integers);
    free(floats);
}

static void take_apart(rf_bytes payload, bool is_sample) {
    static rf_arena scratch;
    rf_arena_reset(&scratch);
    rf_members members;
    rf_error error;
    if (rf_members_parse(payload, &scratch, &members, &error) != RF_OK) {
        REQUIRE(!is_sample || !strstr(error.message, "the payload is not"));
        return;
    }
    rf_fail(&error, RF_BAD_SCHEMA, "listed");
    rf_members_list(&members, &error);
    for (const rf_member *each = members.items; each < members.items + members.count; each++) {
        REQUIRE(rf_members_find(&members, each->extension) == each);
        rf_members_find(&members, each->data);
        read_numbers(each->data);
    }
}

static void stream_through(rf_shard *shard, rf_budget *budget, uint64_t *starts, int64_t *sums) {
    rf_error error;
    rf_cursor cursor = {.stream.budget = budget};
    rf_cursor_start(&cursor, shard, 0);
    for (rf_frame frame; shard->count < MOST_RECORDS; shard->count++) {
        rf_status status = rf_cursor_next(&cursor, &frame, &error);
        if (status != RF_OK && !rf_is_bad_sample(status))
            break;
        REQUIRE(frame.end > frame.start && cursor.offset == frame.end);
        starts[shard->count] = frame.start;
        sums[shard->count] = -1;
        if (status != RF_OK)
            continue;
        uint8_t *payload = malloc(frame.payload_size);
        REQUIRE(rf_cursor_read(&cursor, &frame, payload, &error) == RF_OK);
        sums[shard->count] = rf_crc32c(0, (rf_bytes){payload, frame.payload_size});
        take_apart((rf_bytes){payload, frame.payload_size}, true);
        free(payload);
    }
    starts[shard->count] = cursor.offset;
    shard->starts = starts;
    rf_cursor_release(&cursor);
}

static void read_by_position(rf_shard *shard, rf_budget *budget, const int64_t *sums) {
    rf_error error;
    rf_reader reader;
    rf_reader_start(&reader, shard->source, budget);
    for (uint64_t i = 0; i < shard->count; i++) {
        rf_record record;
        rf_status status = rf_reader_fetch(&reader, i, i % 4, &record, &error);
        if (status != RF_OVER_BUDGET)
            REQUIRE(sums[i] < 0 ? rf_is_bad_sample(status)
                                : status == RF_OK && rf_crc32c(0, record.payload) == sums[i]);
    }
    rf_reader_release(&reader);
}

static void skim_again(rf_shard *shard) {
    static uint64_t starts[MOST_RECORDS];
    static uint8_t damaged[MOST_RECORDS];
    rf_error error;
    rf_cursor cursor = {0};
    rf_cursor_start(&cursor, shard, 0);
    size_t count = 0;
    rf_cursor_scan(&cursor, starts, damaged, shard->count, &count, &error);
    REQUIRE(memcmp(starts, shard->starts, count * sizeof *starts) == 0);
    rf_cursor_release(&cursor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t expanded[MOST_BYTES];
    static uint64_t starts[MOST_RECORDS + 1];
    static int64_t sums[MOST_RECORDS];
    if (size < 1)
        return 0;
    unsigned options = data[0];
    rf_bytes content = {expanded, expand((rf_bytes){data + 1, size - 1}, expanded)};
    seal(expanded, content.size);
    uint8_t *alone = memcpy(malloc(content.size), expanded, content.size);
    take_apart((rf_bytes){alone, content.size}, false);
    free(alone);

    rf_budget budget = {.limit = options & LOW_BUDGET ? 600 << 10 : 64 << 20};
    rf_shard shard;
    rf_source source = {.max_record_bytes = options & LOW_CAP ? 2048 : 1 << 24,
                        .shards = &shard,
                        .shard_count = 1,
                        .files_in_dataset = 1};
    shard = (rf_shard){.source = &source};
    rf_head head;
    rf_error error;
    REQUIRE(rf_shard_open(&shard, as_file(content, options & COMPRESS), &head, &error) == RF_OK);
    shard.container = rf_container_named("webdataset");
    stream_through(&shard, &budget, starts, sums);
    read_by_position(&shard, &budget, sums);
    skim_again(&shard);
    rf_file_close(&shard.file);
    REQUIRE(budget.used == 0);
    return 0;
}
