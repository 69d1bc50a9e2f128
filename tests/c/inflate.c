/* The inflater against zlib alone, on sound and damaged streams of every form.
 * An argument multiplies the number of trials. */
#include <isa-l/igzip_lib.h>

#include "../fuzz/like_zlib.h"
#include "inputs.h"

enum { MOST_PLAIN = 300 << 10, MOST_PACKED = 2 << 20, MOST_MARKS = 64 };

static uint8_t plain[MOST_PLAIN], packed[MOST_PACKED];
static size_t packed_size;

/* Where headers and trailers are, since damage at random would seldom hit one. */
static size_t marks[MOST_MARKS], mark_count;

/* Literals with codes of many lengths, and matches from near and far. */
static void make_plain(size_t size) {
    int literals = between(0, 40), spread = between(1, 8), reach = between(0, 1) ? 1 : 32768;
    for (size_t at = 0; at < size;) {
        for (int count = between(!at, 1 + literals); count && at < size; count--)
            plain[at++] = between(0, (1 << between(1, spread)) - 1);
        size_t back = between(1, RF_MIN(at, (size_t)reach));
        for (int count = between(0, between(0, 30) ? 12 : 600); count && at < size; count--, at++)
            plain[at] = plain[at - back];
    }
}

static void pack_by_zlib(size_t size, bool gzip) {
    z_stream z = {.next_in = plain, .next_out = packed + packed_size};
    z.avail_out = MOST_PACKED - packed_size;
    int strategy = between(0, 2) ? Z_DEFAULT_STRATEGY : between(Z_FILTERED, Z_FIXED);
    REQUIRE(deflateInit2(&z, between(0, 6), Z_DEFLATED, between(12, 15) + 16 * gzip, between(5, 9),
                         strategy) == Z_OK);
    gz_header header = {.extra = between(0, 1) ? plain : NULL,
                        .extra_len = between(0, between(0, 5) ? 20 : 65535),
                        .name = between(0, 1) ? (Bytef *)"part.tfrecord" : NULL,
                        .comment = between(0, 1) ? (Bytef *)"a comment" : NULL,
                        .hcrc = between(0, 1)};
    if (gzip)
        deflateSetHeader(&z, &header);
    for (size_t piece; !between(0, 1) && size; size -= piece) {
        z.avail_in = piece = between(1, size);
        REQUIRE(deflate(&z, between(0, 3) ? between(Z_PARTIAL_FLUSH, Z_FULL_FLUSH) : Z_BLOCK) == 0);
    }
    z.avail_in = size;
    REQUIRE(deflate(&z, Z_FINISH) == Z_STREAM_END);
    packed_size += z.total_out;
    deflateEnd(&z);
}

/* ISA-L's own blocks are far longer, and at level 0 have a header that it recognises. */
static void pack_by_isal(size_t size, bool gzip) {
    static struct isal_zstream z;
    static uint8_t work[ISAL_DEF_LVL1_DEFAULT];
    isal_deflate_init(&z);
    z.level = between(0, 1), z.level_buf = work, z.level_buf_size = sizeof work;
    z.gzip_flag = gzip ? IGZIP_GZIP : IGZIP_ZLIB;
    z.next_in = plain, z.avail_in = size, z.end_of_stream = 1;
    z.next_out = packed + packed_size, z.avail_out = MOST_PACKED - packed_size;
    REQUIRE(isal_deflate(&z) == COMP_OK && z.internal_state.state == ZSTATE_END);
    packed_size += z.total_out;
}

static void mark_blocks(size_t start) {
    z_stream z = {.next_in = packed + start, .avail_in = packed_size - start};
    REQUIRE(inflateInit2(&z, MAX_WBITS + 32) == Z_OK);
    for (int result = Z_OK; result == Z_OK && mark_count < MOST_MARKS;) {
        marks[mark_count++] = z.next_in - packed;
        z.next_out = plain, z.avail_out = sizeof plain;
        result = inflate(&z, Z_BLOCK);
    }
    inflateEnd(&z);
}

static void make_stream(void) {
    packed_size = mark_count = 0;
    for (int members = between(1, 3); members; members--) {
        size_t size = between(0, 9) ? between(0, MOST_PLAIN >> between(0, 4)) : 0;
        size_t start = packed_size;
        make_plain(size);
        (between(0, 3) ? pack_by_zlib : pack_by_isal)(size, between(0, 2));
        mark_blocks(start);
        size_t zeros = between(0, 3) ? 0 : between(1, between(0, 5) ? 9 : 70000);
        memset(packed + packed_size, 0, zeros);
        packed_size += zeros;
    }
}

static size_t some_place(void) {
    size_t near_mark = marks[between(0, mark_count - 1)] + between(0, between(0, 1) ? 10 : 90);
    return between(0, 2) && near_mark < packed_size ? near_mark
                                                    : (size_t)between(0, packed_size - 1);
}

static const char *compare(size_t size) {
    size_t step = between(0, 1) ? 128 << 10 : between(1, between(0, 9) ? 70000 : 600);
    return require_like_zlib((rf_bytes){packed, size}, step, !between(0, 3));
}

static void damage_stream(void) {
    compare(some_place());
    for (int trial = 0; trial < 6; trial++) {
        size_t place = some_place();
        uint8_t change = trial ? 1 << between(0, 7) : between(1, 255);
        packed[place] ^= change;
        compare(packed_size);
        packed[place] ^= change;
    }
}

int main(int count, char **arguments) {
    for (int streams = 40 * (count > 1 ? atoi(arguments[1]) : 1); streams; streams--) {
        make_stream();
        REQUIRE(!compare(packed_size));
        for (int round = 0; round < 5; round++)
            damage_stream();
        for (int junk = 0; junk < 20; junk++)
            packed[packed_size + junk] = between(1, 255);
        REQUIRE(compare(packed_size + between(1, 20)));
    }
    printf("inflate: ok\n");
}
