/* Our PNG decoder against libpng, and its kernels against their plain twins. */
#include "../fuzz/png_files.h"
#include "core/cpu.h"
#include "image/codecs/png/kernels.h"
#include "inputs.h"

static buffer file, stream, rows;

static void unfilter_equals_its_twin(void) {
    rf_png_rows given = {.count = between(1, RF_PNG_ROWS_AT_ONCE), .width = between(1, 40)};
    given.pixel_bytes = between(1, 8);
    given.stride = 1 + (size_t)(given.width + between(0, 2)) * given.pixel_bytes;
    uint8_t *filtered = guarded(given.count * given.stride + 2 * RF_PNG_MARGIN);
    given.filtered = filtered += RF_PNG_MARGIN;
    for (int y = 0; y < given.count; y++)
        filtered[y * given.stride] = (uint8_t)between(RF_FILTER_NONE, RF_FILTER_PAETH);
    for (int i = 0; i < 4; i++)
        given.take[i] = between(0, 4) ? between(0, given.pixel_bytes - 1) : RF_PNG_OPAQUE;

    size_t size = 4 * given.width;
    uint8_t *above = guarded(size + RF_PNG_MARGIN);
    for (size_t at = 0; at < size; at++) /* Bytes with one source have always been equal. */
        if (given.take[at % 4] == given.take[0])
            above[at] = above[at / 4 * 4];
    bool in_place = between(0, 1);
    rf_png_rows twins[2] = {given, given};
    for (int i = 0; i < 2; i++) {
        uint8_t *copy = guarded_copy(above, size + RF_PNG_MARGIN);
        twins[i].above = copy;
        for (int y = 0; y < given.count; y++)
            twins[i].out[y] = in_place ? copy : guarded(size);
    }
    rf_png_kernels_plain.unfilter(&twins[0]);
    rf_best_png_kernels()->unfilter(&twins[1]);
    for (int y = 0; y < given.count; y++)
        REQUIRE(memcmp(twins[0].out[y], twins[1].out[y], size) == 0);
    free_guarded();
}

/* The vector kernels find Paeth's predictor by another rule than the standard's. The odd pixels
 * here meet every triple of neighbours. */
static void paeth_is_the_standards_everywhere(void) {
    enum { WIDTH = 128, BYTES = 4 * WIDTH };
    static uint8_t room[1 + BYTES + 2 * RF_PNG_MARGIN], above[BYTES + RF_PNG_MARGIN], out[2][BYTES];
    uint8_t *filtered = room + RF_PNG_MARGIN;
    rf_png_rows row = {filtered, 1 + BYTES, 1, WIDTH, 4, {0, 1, 2, 3}, above, {0}};
    filtered[0] = RF_FILTER_PAETH;
    for (int up = 0; up < 256; up++) {
        for (int corner = 0; corner < 256; corner++) {
            for (int at = 0; at < BYTES; at++)
                above[at] = (uint8_t)(at & 4 ? up : corner);
            /* The pixels must come out as every level in turn. */
            for (int at = 0; at < BYTES; at++) {
                int a = at < 4 ? 0 : out[0][at - 4], b = above[at], c = at < 4 ? 0 : above[at - 4];
                int to_a = abs(b - c), to_b = abs(a - c), to_c = abs(a + b - 2 * c);
                int predicted = to_a <= to_b && to_a <= to_c ? a : to_b <= to_c ? b : c;
                out[0][at] = (uint8_t)(at / 8 * 4 + at % 4);
                filtered[1 + at] = (uint8_t)(out[0][at] - predicted);
            }
            row.out[0] = out[1];
            rf_best_png_kernels()->unfilter(&row);
            REQUIRE(memcmp(out[0], out[1], BYTES) == 0);
        }
    }
}

/* Literals of very unequal frequency, for codes of every length, and matches near and far. */
static void make_up_rows(const rf_png_layout *layout) {
    size_t row_bytes = rf_png_row_bytes(layout);
    rows.size = row_bytes * layout->size.height;
    int32_t spread = 1 << between(0, 8), literals_to_a_match = 1 << between(0, 10);
    for (size_t at = 0; at < rows.size;) {
        if (at && !between(0, literals_to_a_match)) {
            size_t distance = 1 + below(&generator, (size_t)1 << between(0, 15)) % at;
            for (int32_t left = between(3, 4 << between(0, 7)); left-- && at < rows.size; at++)
                rows.data[at] = rows.data[at - distance];
        } else {
            int rarity = __builtin_ctz(between(1, 1 << 20));
            rows.data[at++] = (uint8_t)(rarity * spread + between(0, spread - 1));
        }
    }
    int32_t filter = between(0, 9);
    for (size_t at = 0; at < rows.size; at += row_bytes)
        rows.data[at] = (uint8_t)(filter <= RF_FILTER_PAETH ? filter : between(0, RF_FILTER_PAETH));
}

static bool compare(rf_png_choice choice) {
    rf_bytes fenced = {guarded_copy(file.data, file.size), file.size};
    bool decoded = compare_with_libpng(choice, fenced, between(0, 1 << 30));
    free_guarded();
    return decoded;
}

static bool compare_stream(rf_png_choice choice, const rf_png_layout *layout) {
    write_png(&file, layout, bytes_of(&stream), &generator);
    return compare(choice);
}

static void files_equal_libpngs(uint32_t kind, rf_size size) {
    rf_png_layout layout = layout_of(kind, size);
    make_up_rows(&layout);
    compress_rows(&stream, bytes_of(&rows), &generator);
    REQUIRE(compare_stream(RF_PNG_OWN, &layout));

    /* Damage is found whatever the rect. */
    file.data[file.size - 13] ^= 1;
    REQUIRE(!compare(RF_PNG_FASTEST));
    stream.data[stream.size - 1] ^= 1;
    REQUIRE(!compare_stream(RF_PNG_FASTEST, &layout));

    /* libpng lets some of these pass. */
    stream.data[below(&generator, stream.size)] ^= 1 << between(0, 7);
    compare_stream(RF_PNG_FASTEST, &layout);
    stream.size = below(&generator, stream.size);
    compare_stream(RF_PNG_FASTEST, &layout);

    /* With a row too many, libpng takes over late, and carries on. */
    layout.size.height++;
    make_up_rows(&layout);
    layout.size.height--;
    compress_rows(&stream, bytes_of(&rows), &generator);
    REQUIRE(compare_stream(RF_PNG_FASTEST, &layout));

    rows.size -= rf_png_row_bytes(&layout);
    rows.data[between(0, size.height - 1) * rf_png_row_bytes(&layout)] = RF_FILTER_PAETH + 1;
    compress_rows(&stream, bytes_of(&rows), &generator);
    REQUIRE(!compare_stream(RF_PNG_FASTEST, &layout));
}

static size_t bits_written;

static void put_bits(uint32_t value, int count) {
    for (; count--; value >>= 1, bits_written++)
        stream.data[bits_written / 8] |= (value & 1) << bits_written % 8;
}

/* Huffman codes go highest bit first. */
static void put_symbol(const uint8_t *lengths, int count, int symbol) {
    uint32_t code = 0;
    for (int other = 0; other < count; other++)
        if (lengths[other] && (lengths[other] < lengths[symbol] ||
                               (lengths[other] == lengths[symbol] && other < symbol)))
            code += 1u << (lengths[symbol] - lengths[other]);
    for (int bit = lengths[symbol]; bit--;)
        put_bits(code >> bit, 1);
}

/* A block that zlib would never write: a zero, and then a match of three. */
typedef struct {
    bool decodes;
    int literal_codes, distance_codes;
    uint8_t zero, end, three; /* The lengths of those symbols' codes. */
    uint8_t distances[2];
    int distance_symbol;
    bool lacks_a_length_code;
} odd_block;

static void odd_block_equals_libpngs(odd_block block) {
    uint8_t lengths[320] = {[0] = block.zero, [256] = block.end, [257] = block.three};
    memcpy(lengths + block.literal_codes, block.distances, 2);
    memset(stream.data, bits_written = 0, 1024);
    put_bits(0x9C78, 16);
    put_bits(1 | 2 << 1, 3);
    put_bits((block.literal_codes - 257) | (block.distance_codes - 1) << 5 | 15 << 10, 14);
    uint8_t own_lengths[16];
    memset(own_lengths, 4, sizeof own_lengths);
    for (int i = 0; i < 19; i++) /* The repeats come first, and the length 15 last. */
        put_bits(i < 3 || (i == 18 && block.lacks_a_length_code) ? 0 : 4, 3);
    for (int i = 0; i < block.literal_codes + block.distance_codes; i++)
        put_symbol(own_lengths, 16, lengths[i]);
    put_symbol(lengths, block.literal_codes, 0);
    put_symbol(lengths, block.literal_codes, 257);
    put_symbol(block.distances, 2, block.distance_symbol);
    put_symbol(lengths, block.literal_codes, 256);
    stream.size = (bits_written + 7) / 8 + 4;
    put_field(stream.data + stream.size - 4, adler32(1, (const uint8_t[4]){0}, 4));
    rf_png_layout layout = layout_of(3, (rf_size){.width = 3, .height = 1});
    REQUIRE(compare_stream(block.decodes ? RF_PNG_OWN : RF_PNG_FASTEST, &layout) == block.decodes);
}

static const odd_block ODD_BLOCKS[] = {
    {true, 258, 2, 1, 2, 2, {1, 1}, 0, false},
    {true, 286, 30, 1, 2, 2, {1, 0}, 0, false}, /* One distance may leave a code unused. */
    {false, 258, 2, 1, 2, 2, {2, 0}, 0, false}, /* But no more than one. */
    {false, 258, 2, 1, 2, 2, {1, 2}, 0, false}, /* Nor may two. */
    {false, 258, 2, 1, 2, 2, {0, 0}, 0, false}, /* A match, and no distances. */
    {false, 258, 2, 1, 2, 3, {1, 1}, 0, false}, /* Too few literals and lengths. */
    {false, 258, 2, 1, 1, 2, {1, 1}, 0, false}, /* Too many. */
    {false, 258, 2, 1, 2, 2, {1, 1}, 0, true},  /* Too few code lengths. */
    {false, 287, 2, 1, 2, 2, {1, 1}, 0, false}, /* Symbols that do not exist. */
    {false, 258, 31, 1, 2, 2, {1, 1}, 0, false},
    {false, 258, 2, 1, 2, 2, {1, 1}, 1, false}, /* A match from before the start. */
};

static void a_match_beyond_the_window_equals_libpngs(void) {
    rf_png_layout layout = layout_of(3, (rf_size){.width = 99, .height = 20});
    rows.size = 2000;
    for (size_t at = 0; at < rows.size; at++)
        rows.data[at] = at >= 1000 ? rows.data[at - 1000] : at % 100 ? between(0, 255) : 0;
    uLongf size = sizeof stream.data;
    REQUIRE(compress(stream.data, &size, rows.data, rows.size) == Z_OK);
    stream.size = size;
    memcpy(stream.data, "\x28\x15", 2); /* 1,024 bytes. */
    REQUIRE(compare_stream(RF_PNG_OWN, &layout));
    memcpy(stream.data, "\x18\x19", 2); /* 512. */
    REQUIRE(!compare_stream(RF_PNG_FASTEST, &layout));
}

int main(void) {
    for (int round = 0; round < 3000; round++)
        unfilter_equals_its_twin();
    paeth_is_the_standards_everywhere();
    for (int plain = 0; plain < 2; plain++) {
        rf_cpu_allow(plain ? 0 : ~0u);
        for (uint32_t kind = 0; kind < KINDS; kind++) {
            for (int32_t width = 1; width < 40; width++)
                files_equal_libpngs(kind, (rf_size){.width = width, .height = between(1, 30)});
            /* These move the history, and have rows too long to take eight at once. */
            files_equal_libpngs(kind, (rf_size){.width = between(200, 400), .height = 150});
            files_equal_libpngs(kind, (rf_size){.width = between(3000, 14000), .height = 9});
        }
        for (size_t i = 0; i < sizeof ODD_BLOCKS / sizeof *ODD_BLOCKS; i++)
            odd_block_equals_libpngs(ODD_BLOCKS[i]);
        a_match_beyond_the_window_equals_libpngs();
    }
    puts("png: ok");
}
