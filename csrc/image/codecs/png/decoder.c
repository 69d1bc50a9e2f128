#include "image/codecs/png/decoder.h"

#include <isa-l/igzip_lib.h>

#include "image/codecs/png/kernels.h"

enum {
    LEAST_STEP = 32 << 10, /* Inflated between moves of the history. */
    MOST_STEP = 96 << 10,  /* Fewer rows are taken at once if they would pass this. */
};

struct rf_png_decoder {
    const rf_png_layout *layout;
    const rf_image_source *source;
    int32_t next_row;

    /* The filtered rows pass through a buffer, which is also the inflater's history.
     * buffer <= next <= end <= buffer + capacity + RF_INFLATE_OVERRUN. */
    rf_png_inflater *inflater;
    uint8_t *buffer, *next, *end;
    size_t capacity, row_bytes;
    size_t bytes_left; /* To inflate. */
    int32_t rows_at_once;
    uint32_t adler;

    /* The last unfiltered row, as far as the rect reaches. If samples are looked up, it is as in
     * the file. If not, it is pixels, and a second one is for `low_bytes`. */
    uint8_t *above[2];
    size_t above_bytes;
    uint32_t
        *lookup; /* The pixel for each sample, if there is a palette or they have under 8 bits. */
};

static uint32_t pixel_of(uint32_t red, uint32_t green, uint32_t blue, uint32_t alpha) {
    return red | green << 8 | blue << 16 | alpha << 24;
}

static uint32_t look_up(const rf_png_layout *layout, bool stored, uint32_t sample) {
    if (stored)
        return pixel_of(sample, 0xFF, 0xFF, 0xFF);
    if (!(layout->colour_type & RF_PNG_HAS_PALETTE)) {
        uint32_t level = sample * 0xFF / ((1u << layout->depth) - 1);
        return pixel_of(level, level, level, 0xFF);
    }
    if (3 * sample >= layout->palette.size)
        return pixel_of(0, 0, 0, 0xFF); /* As in libpng. */
    const uint8_t *colour = layout->palette.data + 3 * sample;
    rf_bytes alpha = layout->palette_alpha;
    return pixel_of(colour[0], colour[1], colour[2],
                    sample < alpha.size ? alpha.data[sample] : 0xFF);
}

static bool has_low_bytes(const rf_image_source *source) {
    return source->stored && source->sixteen_bits;
}

static size_t bytes_for_samples(int32_t count, int32_t depth) {
    return ((size_t)count * depth + 7) / 8;
}

rf_png_decoder *rf_png_decoder_new(const rf_png_layout *layout, const rf_image_source *source) {
    bool looks_up = layout->colour_type & RF_PNG_HAS_PALETTE || layout->depth < 8;
    int32_t width = rf_span_end(source->rect.x);
    rf_png_decoder made = {.layout = layout, .source = source, .adler = 1};
    made.row_bytes = rf_png_row_bytes(layout);
    made.bytes_left = made.row_bytes * layout->size.height;
    made.rows_at_once = (int32_t)RF_MAX(RF_MIN(MOST_STEP / made.row_bytes, RF_PNG_ROWS_AT_ONCE), 1);
    size_t step = RF_MAX(made.rows_at_once * made.row_bytes, LEAST_STEP);
    made.capacity = RF_MIN(RF_INFLATE_HISTORY + step, made.bytes_left);
    made.above_bytes =
        looks_up ? bytes_for_samples(width, layout->depth) : (size_t)width * RF_PIXEL_BYTES;

    rf_arena *scratch = source->scratch;
    uint8_t *room = rf_arena_alloc(scratch, made.capacity + RF_INFLATE_OVERRUN + 2 * RF_PNG_MARGIN);
    if (!room || !(made.inflater = rf_png_inflater_new(layout->pixel_chunks, scratch)))
        return NULL;
    made.buffer = made.next = made.end = room + RF_PNG_MARGIN;
    for (int i = 0; i <= has_low_bytes(source); i++) {
        if (!(made.above[i] = rf_arena_alloc(scratch, made.above_bytes + RF_PNG_MARGIN)))
            return NULL;
        memset(made.above[i], 0, made.above_bytes);
    }
    if (looks_up) {
        if (!(made.lookup = rf_arena_alloc(scratch, sizeof *made.lookup << layout->depth)))
            return NULL;
        for (uint32_t sample = 0; sample < 1u << layout->depth; sample++)
            made.lookup[sample] = look_up(layout, source->stored, sample);
    }
    rf_png_decoder *decoder = rf_arena_alloc(scratch, sizeof made);
    return decoder ? memcpy(decoder, &made, sizeof made) : NULL;
}

/* Keeps the history and the rows still to be used, which leaves room for `rows_at_once` rows from
 * `next` on, and fills the rest of the buffer. */
static bool inflate_more(rf_png_decoder *decoder) {
    size_t held = decoder->end - decoder->buffer, unused = decoder->end - decoder->next;
    size_t kept = RF_MAX(RF_MIN(held, RF_INFLATE_HISTORY), unused);
    memmove(decoder->buffer, decoder->end - kept, kept);
    uint8_t *out = decoder->buffer + kept;
    decoder->next = out - unused;
    uint8_t *stop = out + RF_MIN(decoder->capacity - kept, decoder->bytes_left);
    decoder->end = rf_png_inflate(decoder->inflater, decoder->buffer, out, stop);
    if (!decoder->end || (size_t)(decoder->end - out) > decoder->bytes_left)
        return false;
    decoder->bytes_left -= decoder->end - out;
    decoder->adler = isal_adler32(decoder->adler, out, decoder->end - out);
    return true;
}

/* The next `count` filtered rows, or NULL. The file's height has room for them. */
static const uint8_t *take_rows(rf_png_decoder *decoder, int32_t count) {
    size_t size = count * decoder->row_bytes;
    if (size > (size_t)(decoder->end - decoder->next) && !inflate_more(decoder))
        return NULL;
    const uint8_t *rows = decoder->next;
    for (size_t at = 0; at < size; at += decoder->row_bytes)
        if (rows[at] > RF_FILTER_PAETH)
            return NULL;
    decoder->next += size;
    decoder->next_row += count;
    return rows;
}

static inline void look_up_samples(const uint32_t *lookup, const uint8_t *samples, size_t depth,
                                   rf_span columns, uint8_t *out) {
    size_t per_byte = 8 / depth;
    for (size_t x = columns.start; x < (size_t)rf_span_end(columns); x++, out += RF_PIXEL_BYTES) {
        size_t sample = samples[x / per_byte] >> (8 - depth - x % per_byte * depth);
        memcpy(out, &lookup[sample & ((1u << depth) - 1)], RF_PIXEL_BYTES);
    }
}

/* `out` is NULL for a row above the rect. */
static void make_row_by_lookup(const rf_png_decoder *decoder, const uint8_t *filtered,
                               uint8_t *out) {
    uint8_t *samples = decoder->above[0];
    rf_span columns = decoder->source->rect.x;
    rf_png_unfilter_bytes(filtered[0], filtered + 1, decoder->above_bytes, samples);
    if (!out)
        return;
    switch (decoder->layout->depth) {
    case 1:
        look_up_samples(decoder->lookup, samples, 1, columns, out);
        break;
    case 2:
        look_up_samples(decoder->lookup, samples, 2, columns, out);
        break;
    case 4:
        look_up_samples(decoder->lookup, samples, 4, columns, out);
        break;
    default:
        look_up_samples(decoder->lookup, samples, 8, columns, out);
    }
}

/* Unfilters one byte of each sample, 0 for the high one, into `band` of the image. That is NULL for
 * rows above the rect. */
static void make_rows(const rf_png_decoder *decoder, const uint8_t *filtered, int byte,
                      const rf_image *image, rf_span band) {
    const rf_png_layout *layout = decoder->layout;
    const rf_image_source *source = decoder->source;
    int32_t sample_bytes = layout->depth / 8;
    rf_png_rows rows = {
        .filtered = filtered,
        .stride = decoder->row_bytes,
        .count = band.length,
        .width = rf_span_end(source->rect.x),
        .pixel_bytes = layout->channels * sample_bytes,
        .above = decoder->above[byte],
    };
    bool spreads_gray = !source->stored && !(layout->colour_type & RF_PNG_HAS_COLOUR);
    for (int i = 0; i < RF_PIXEL_BYTES; i++) {
        int channel = spreads_gray ? i / 3 : i;
        rows.take[i] = channel < layout->channels ? channel * sample_bytes + byte : RF_PNG_OPAQUE;
    }
    for (int32_t i = 0; i < band.length; i++)
        rows.out[i] =
            image ? rf_image_row(image, band.start + i) - source->rect.x.start * RF_PIXEL_BYTES
                  : decoder->above[byte];
    rf_best_png_kernels()->unfilter(&rows);
    if (image)
        memcpy(decoder->above[byte], rows.out[band.length - 1], decoder->above_bytes);
}

/* `image` is NULL for rows above the rect. */
static bool decode_rows(rf_png_decoder *decoder, const rf_image *image, rf_span band) {
    const rf_image_source *source = decoder->source;
    for (int32_t y = band.start; y < rf_span_end(band); y += decoder->rows_at_once) {
        rf_span some = {y, RF_MIN(decoder->rows_at_once, rf_span_end(band) - y)};
        const uint8_t *filtered = take_rows(decoder, some.length);
        if (!filtered)
            return false;
        if (decoder->lookup) {
            for (int32_t i = 0; i < some.length; i++, filtered += decoder->row_bytes)
                make_row_by_lookup(decoder, filtered, image ? rf_image_row(image, y + i) : NULL);
            continue;
        }
        make_rows(decoder, filtered, 0, image, some);
        if (has_low_bytes(source))
            make_rows(decoder, filtered, 1, image ? &source->low_bytes : NULL, some);
    }
    return true;
}

/* The rows below the rect are inflated for the checksum, and not unfiltered. */
static bool check_rest(rf_png_decoder *decoder) {
    while (decoder->next_row < decoder->layout->size.height)
        if (!take_rows(decoder, 1))
            return false;
    return rf_png_inflate_end(decoder->inflater, decoder->adler);
}

bool rf_png_decoder_read_band(rf_png_decoder *decoder, const rf_image *image, rf_span band) {
    rf_span rows = decoder->source->rect.y;
    if (band.start == 0 && !(rf_png_has_right_crcs(decoder->layout->pixel_chunks) &&
                             rf_png_inflater_start(decoder->inflater) &&
                             decode_rows(decoder, NULL, (rf_span){0, rows.start})))
        return false;
    return decode_rows(decoder, image, band) &&
           (rf_span_end(band) < rows.length || check_rest(decoder));
}
