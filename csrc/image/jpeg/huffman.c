#include "image/jpeg/huffman.h"

enum { MAX_FIRST_SIZE = 7 /* Fills an int8_t. */ };

typedef struct {
    int32_t code, length; /* The code is below 1 << length, which keeps every index in its table. */
    int32_t symbol;
} codeword;

/* Shortest first, and ended by one that is too long for any table. */
typedef codeword codeword_list[256 + 1];

/* Assigns the codes. As in libjpeg, none may be all ones. */
static bool assign_codes(rf_huffman_code *out, const rf_huffman_spec *spec, codeword *words) {
    out->spec = *spec;
    out->valid = false;
    int32_t code = 0, count = 0;
    for (int32_t length = 1; length <= RF_MAX_CODE_BITS; length++, code *= 2) {
        int32_t end = count + spec->counts[length - 1];
        if (end > 256 || code + end - count >= 1 << length)
            return false;
        out->offsets[length - 1] = count - code;
        for (; count < end; count++)
            words[count] = (codeword){code++, length, spec->symbols[count]};
        out->limits[length - 1] = code << (RF_MAX_CODE_BITS - length);
    }
    words[count].length = RF_MAX_CODE_BITS + 1;
    return out->valid = true;
}

static bool build_dc(rf_dc_table *table, const rf_huffman_spec *spec) {
    codeword_list words;
    if (!assign_codes(&table->code, spec, words))
        return false;
    memset(table->entries, 0, sizeof table->entries);
    for (const codeword *word = words; word->length <= RF_MAX_CODE_BITS; word++) {
        if (word->symbol > RF_MAX_DC_SIZE)
            return table->code.valid = false;
        int32_t spare = RF_DC_BITS - word->length;
        for (int32_t i = 0; spare >= 0 && i < 1 << spare; i++)
            table->entries[(word->code << spare) + i] =
                (rf_dc_entry){word->length + word->symbol, word->symbol};
    }
    return true;
}

static void fill_pairs(rf_pair_entry *entries, int32_t count, rf_pair_entry entry) {
    for (int32_t i = 0; i < count; i++)
        memcpy(entries + i, &entry, sizeof entry);
}

/* Puts after `first` each symbol whose code and sign are told by the `width` bits that index
 * `entries`. A `first` of no bits makes them lone symbols. */
static void add_last_symbols(rf_pair_entry *entries, int32_t width, const codeword *words,
                             rf_pair_entry first) {
    for (const codeword *word = words; word->length <= width; word++) {
        int32_t size = rf_symbol_size(word->symbol), spare = width - word->length;
        if (size > RF_MAX_AC_SIZE || (size && !spare))
            continue;
        rf_pair_entry entry = first;
        entry.bits = first.first_bits + word->length + size;
        entry.step = first.first_step + rf_symbol_step(word->symbol);
        entry.last_size = size;
        if (!first.first_bits) {
            entry.first_bits = entry.bits;
            entry.first_step = entry.step;
        }
        int32_t start = word->code << spare, count = 1 << spare, negatives = count / 2;
        fill_pairs(entries + start + negatives, count - negatives, entry);
        entry.last_bias = (int16_t)rf_signed_value(0, size);
        fill_pairs(entries + start, negatives, entry);
    }
}

static void build_pairs(rf_pair_entry *pairs, const codeword *words) {
    fill_pairs(pairs, 1 << RF_PAIR_BITS,
               (rf_pair_entry){.step = RF_STEP_UNKNOWN, .first_step = RF_STEP_UNKNOWN});
    add_last_symbols(pairs, RF_PAIR_BITS, words, (rf_pair_entry){0});
    for (const codeword *word = words; word->length < RF_PAIR_BITS; word++) {
        int32_t size = rf_symbol_size(word->symbol), step = rf_symbol_step(word->symbol);
        int32_t spare = RF_PAIR_BITS - word->length - size;
        if (spare <= 0 || size > MAX_FIRST_SIZE || step == RF_STEP_END)
            continue;
        for (int32_t value = 0; value < 1 << size; value++) {
            rf_pair_entry first = {.first_bits = word->length + size,
                                   .first_step = step,
                                   .first_value = (int8_t)rf_signed_value(value, size)};
            add_last_symbols(pairs + (((word->code << size) + value) << spare), spare, words,
                             first);
        }
    }
}

/* The table for an index of `width` bits: a symbol, then what the table for the remaining bits
 * says. That for n bits starts at narrower[1 << n]. Only symbols with a value are followed, and
 * they take two bits or more, so six steps of 16 are the most: short of RF_STEP_UNKNOWN. */
static void build_skip_level(rf_skip_entry *restrict entries, int32_t width, const codeword *words,
                             const rf_skip_entry *restrict narrower, rf_skip_entry unknown) {
    for (int32_t i = 0; i < 1 << width; i++)
        entries[i] = unknown;
    for (const codeword *word = words; word->length <= width; word++) {
        int32_t size = rf_symbol_size(word->symbol), spare = width - word->length;
        if (size > RF_MAX_AC_SIZE)
            continue;
        rf_skip_entry own = {word->length + size, rf_symbol_step(word->symbol)};
        rf_skip_entry *out = entries + (word->code << spare), *end = out + (1 << spare);
        if (!size || size >= spare) {
            while (out < end)
                *out++ = own;
            continue;
        }
        int32_t count = 1 << (spare - size);
        const rf_skip_entry *rest = narrower + count;
        for (; out < end; out += count)
            for (int32_t i = 0; i < count; i++)
                out[i] = (rf_skip_entry){own.bits + rest[i].bits, own.step + rest[i].step};
    }
}

static void build_skips(rf_skip_entry *skips, const codeword *words) {
    rf_skip_entry narrower[1 << (RF_SKIP_BITS - 1)];
    for (int32_t width = 1; width <= RF_SKIP_BITS - 2; width++)
        build_skip_level(narrower + (1 << width), width, words, narrower, (rf_skip_entry){0});
    build_skip_level(skips, RF_SKIP_BITS, words, narrower, (rf_skip_entry){0, RF_STEP_UNKNOWN});
}

static bool build_ac(rf_ac_table *table, const rf_huffman_spec *spec) {
    codeword_list words;
    if (!assign_codes(&table->code, spec, words))
        return false;
    build_pairs(table->pairs, words);
    build_skips(table->skips, words);
    return true;
}

static bool is_built(const rf_huffman_code *code, const rf_huffman_spec *spec) {
    return code->valid && memcmp(&code->spec, spec, sizeof *spec) == 0;
}

bool rf_huffman_prepare(rf_huffman_tables *tables, const rf_jpeg_frame *frame) {
    for (int32_t i = 0; i < frame->component_count; i++) {
        int32_t dc = frame->components[i].dc_table, ac = frame->components[i].ac_table;
        const rf_huffman_spec *dc_spec = &frame->dc_specs[dc], *ac_spec = &frame->ac_specs[ac];
        if (!is_built(&tables->dc[dc].code, dc_spec) && !build_dc(&tables->dc[dc], dc_spec))
            return false;
        if (!is_built(&tables->ac[ac].code, ac_spec) && !build_ac(&tables->ac[ac], ac_spec))
            return false;
    }
    return true;
}
