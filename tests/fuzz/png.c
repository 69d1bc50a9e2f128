/* Our PNG decoder against libpng: the same pixels or the same error, for any input.
 * An input's first byte says what it is, and the second chooses the rect, the mode and the kernels.
 * Most inputs get right checksums, which would otherwise hide every other difference. */
#include "core/cpu.h"
#include "image/codecs/png/inflate.h"
#include "png_files.h"

enum { AS_IT_IS, WITH_RIGHT_CRCS, FILTERED_ROWS, DEFLATE_STREAM, FORMS };
enum { MOST_INPUT_BYTES = 1 << 18, MOST_INFLATED = 4096 };

static buffer file, stream, rows;

static void repair_crcs(void) {
    for (size_t at = 8, size; at + 12 <= file.size; at += size + 12) {
        size = __builtin_bswap32(rf_load_u32(file.data + at));
        if (size > file.size - at - 12)
            return;
        put_field(file.data + at + 8 + size, crc32_z(0, file.data + at + 4, 4 + size));
    }
}

/* The input is a kind, a size, and bytes that are repeated to fill the rows. */
static void wrap_rows(rf_bytes input, rf_random *random) {
    const uint8_t *head = input.data;
    bool large = head[0] >= 240; /* These are slow, but only they move the history. */
    rf_size size = {.width = 1 + head[1] % 48, .height = 1 + head[2] % 24};
    if (large)
        size.width = 1 + head[1] * (1 + head[2] % 8);
    rf_png_layout layout = layout_of(head[0], size);
    size_t row_bytes = rf_png_row_bytes(&layout), period = input.size - 3;
    if (large)
        size.height =
            (int32_t)RF_MIN(1 + 400 * head[2] / row_bytes, (size_t)MOST_PIXELS / size.width);
    layout.size = size;
    rows.size = row_bytes * size.height;
    for (size_t at = 0; at < rows.size; at += period)
        memcpy(rows.data + at, head + 3, RF_MIN(period, rows.size - at));
    for (size_t at = 0; at < rows.size; at += row_bytes)
        rows.data[at] %= 5;
    compress_rows(&stream, bytes_of(&rows), random);
    write_png(&file, &layout, bytes_of(&stream), random);
    compare_with_libpng(RF_PNG_OWN, bytes_of(&file), below(random, 1 << 30));

    /* Damage that the checksums vouch for, so that libpng takes over in mid-image. */
    if (below(random, 2))
        rows.data[below(random, size.height) * row_bytes] = (uint8_t)below(random, 7);
    else
        rows.size += (size_t)below(random, 3) - 1;
    compress_rows(&stream, bytes_of(&rows), random);
    write_png(&file, &layout, bytes_of(&stream), random);
}

/* Our inflater says what the stream holds. So whatever it takes and zlib refuses has the right size
 * and the right Adler-32, and only zlib's refusal can fail it. */
static void inflate_all(void) {
    static rf_arena scratch;
    file.size = 0;
    add_chunk(&file, "IDAT", stream.data, stream.size);
    rf_png_inflater *inflater = rf_png_inflater_new(bytes_of(&file), &scratch);
    REQUIRE(inflater);
    uint8_t *out = rows.data;
    rows.size = 0;
    if (rf_png_inflater_start(inflater))
        while (rows.size < MOST_INFLATED &&
               (out = rf_png_inflate(inflater, rows.data, out, out + 1)))
            rows.size = out - rows.data;
    rf_arena_reset(&scratch);
}

/* The input is a zlib stream without its Adler-32. It becomes one row of grey. */
static void wrap_stream(rf_bytes input, rf_random *random) {
    memcpy(stream.data, input.data, stream.size = input.size);
    inflate_all();
    put_field(stream.data + stream.size, adler32_z(1, rows.data, rows.size));
    stream.size += 4;
    rf_size size = {.width = (int32_t)RF_MAX(rows.size, 2) - 1, .height = 1};
    rf_png_layout layout = layout_of(3, size);
    write_png(&file, &layout, bytes_of(&stream), random);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 6 || size > MOST_INPUT_BYTES)
        return 0;
    int form = data[0] % FORMS;
    rf_random random = {data[0] << 8 | data[1]};
    rf_cpu_allow(below(&random, 4) ? ~0u : 0);
    rf_bytes input = {data + 2, size - 2};
    if (form == FILTERED_ROWS) {
        wrap_rows(input, &random);
    } else if (form == DEFLATE_STREAM) {
        wrap_stream(input, &random);
    } else {
        memcpy(file.data, input.data, file.size = input.size);
        memcpy(file.data, "\x89PNG", 4);
        if (form == WITH_RIGHT_CRCS)
            repair_crcs();
    }
    uint8_t *fenced = malloc(file.size);
    REQUIRE(fenced);
    memcpy(fenced, file.data, file.size);
    compare_with_libpng(RF_PNG_FASTEST, (rf_bytes){fenced, file.size}, below(&random, 1 << 30));
    free(fenced);
    return 0;
}
