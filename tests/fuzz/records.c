/* Every container, inflating and the search past damage. Whatever the bytes, streaming must make
 * progress, and reading by position must give every record that streaming gave. Skimming must
 * agree with streaming too, and the inflater with zlib. */
#include <sys/mman.h>
#include <unistd.h>

#include "like_zlib.h"
#include "records/containers/cursor.h"
#include "records/containers/reader.h"
#include "records/containers/tfrecord.h"

enum { MOST_RECORDS = 2000, MOST_BYTES = 1 << 16 };
enum { SEAL = 1, COMPRESS = 2, LOW_CAP = 4, LOW_BUDGET = 8 };

/* A fuzzer cannot guess checksums, so "CRC!" after a length, or after a payload, becomes one. */
static void seal(uint8_t *data, size_t size) {
    for (size_t at = 0; at + RF_TFRECORD_HEADER <= size; at++) {
        if (memcmp(data + at + 8, "CRC!", 4) != 0)
            continue;
        uint32_t crc = rf_mask_crc(rf_crc32c(0, (rf_bytes){data + at, 8}));
        memcpy(data + at + 8, &crc, 4);
        uint64_t end = rf_tfrecord_end(at, rf_load_u64(data + at));
        if (end <= size && data[end - 1] == '!') {
            rf_bytes payload = {data + at + RF_TFRECORD_HEADER, end - at - RF_TFRECORD_FRAMING};
            crc = rf_mask_crc(rf_crc32c(0, payload));
            memcpy(data + end - 4, &crc, 4);
        }
    }
}

static const char *as_file(const uint8_t *input, size_t size, unsigned options) {
    static uint8_t plain[MOST_BYTES], packed[2 * MOST_BYTES];
    static char path[32];
    static int file;
    if (!file)
        snprintf(path, sizeof path, "/proc/self/fd/%d", file = memfd_create("records", 0));
    const uint8_t *data = memcpy(plain, input, size);
    if (options & SEAL)
        seal(plain, size);
    if (options & COMPRESS) {
        uLongf packed_size = sizeof packed;
        compress2(packed, &packed_size, plain, size, 0);
        data = packed, size = packed_size;
    }
    REQUIRE(ftruncate(file, size) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);
    return path;
}

static void read_both_ways(rf_shard *shard, rf_budget *budget) {
    static uint64_t starts[MOST_RECORDS + 1];
    static int64_t sums[MOST_RECORDS];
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
        if (rf_cursor_read(&cursor, &frame, payload, &error) == RF_OK)
            sums[shard->count] = rf_crc32c(0, (rf_bytes){payload, frame.payload_size});
        free(payload);
    }
    starts[shard->count] = cursor.offset;
    shard->starts = starts;
    rf_cursor_release(&cursor);

    rf_reader reader;
    rf_reader_start(&reader, shard->source, budget);
    for (uint64_t i = 0; i < shard->count; i++) {
        rf_record record;
        rf_status status = rf_reader_fetch(&reader, i, i % 4, &record, &error);
        REQUIRE(status != RF_BAD_FORMAT);
        if (sums[i] >= 0 && status != RF_OVER_BUDGET)
            REQUIRE(status == RF_OK && rf_crc32c(0, record.payload) == sums[i]);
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
    if (size < 1 || size > MOST_BYTES)
        return 0;
    unsigned options = data[0];
    rf_bytes content = {data + 1, size - 1};
    if (rf_compression_of(content) != RF_PLAIN)
        require_like_zlib(content, options & SEAL ? 1500 + options : 128 << 10, options & LOW_CAP);
    rf_budget budget = {.limit = options & LOW_BUDGET ? 330 << 10 : 64 << 20};
    rf_shard shard;
    rf_source source = {.max_record_bytes = options & LOW_CAP ? 20 : 1 << 24,
                        .shards = &shard,
                        .shard_count = 1,
                        .files_in_dataset = 1};
    shard = (rf_shard){.source = &source};
    rf_head head;
    rf_error error;
    REQUIRE(rf_shard_open(&shard, as_file(data + 1, size - 1, options), &head, &error) == RF_OK);
    if (!shard.container)
        REQUIRE(rf_shard_search_format(&shard, &error) == RF_OK);
    read_both_ways(&shard, &budget);
    skim_again(&shard);
    rf_file_close(&shard.file);
    REQUIRE(budget.used == 0);
    return 0;
}
