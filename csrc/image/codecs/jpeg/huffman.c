#include "image/codecs/jpeg/huffman.h"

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
        int32_t bits = first.first_bits + word->length + size;
        entry.last_shift = 64 - bits;
        entry.step = first.first_step + rf_symbol_step(word->symbol);
        entry.last_size = size;
        if (!first.first_bits) {
            entry.first_bits = bits;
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

/* Writes, from `start` on, the entries for an index of `width` bits: a symbol, then what the entry
 * for the remaining bits says. Those for n bits start at 1 << n in `narrower`. Only symbols with a
 * value are followed, and they take two bits or more, so steps stay short of RF_STEP_UNKNOWN. */
static void add_skips(rf_skip_table *table, int32_t start, int32_t width, const codeword *words,
                      const rf_skip_table *narrower) {
    for (const codeword *word = words; word->length <= width; word++) {
        int32_t size = rf_symbol_size(word->symbol), spare = width - word->length;
        if (size > RF_MAX_AC_SIZE)
            continue;
        uint8_t own_bits = word->length + size, own_step = rf_symbol_step(word->symbol);
        uint8_t *bits = table->bits + start + (word->code << spare);
        uint8_t *steps = table->steps + start + (word->code << spare);
        if (!size || size >= spare) {
            memset(bits, own_bits, 1 << spare);
            memset(steps, own_step, 1 << spare);
            continue;
        }
        int32_t count = 1 << (spare - size);
        for (int32_t i = 0; i < count; i++) {
            bits[i] = own_bits + narrower->bits[count + i];
            steps[i] = own_step + narrower->steps[count + i];
        }
        for (; count < 1 << spare; count *= 2) { /* The same follows each value. */
            memcpy(bits + count, bits, count);
            memcpy(steps + count, steps, count);
        }
    }
}

static void build_skips(rf_skip_table *skips, const codeword *words) {
    rf_skip_table narrower = {0};
    for (int32_t width = 1; width <= RF_SKIP_BITS - 2; width++)
        add_skips(&narrower, 1 << width, width, words, &narrower);
    memset(skips->bits, 0, sizeof skips->bits);
    memset(skips->steps, RF_STEP_UNKNOWN, sizeof skips->steps);
    add_skips(skips, 0, RF_SKIP_BITS, words, &narrower);
}

static bool build_ac(rf_ac_table *table, const rf_huffman_spec *spec, bool has_pairs, bool skips) {
    codeword_list words;
    if (!assign_codes(&table->code, spec, words))
        return false;
    if (!has_pairs) {
        build_pairs(table->pairs, words);
        for (int32_t i = 0; i < 1 << RF_PAIR_BITS; i++)
            table->pair_bits[i] = -table->pairs[i].last_shift & 63;
    }
    if ((table->has_skips = skips))
        build_skips(&table->skips, words);
    return true;
}

static bool is_built(const rf_huffman_code *code, const rf_huffman_spec *spec) {
    return code->valid && memcmp(&code->spec, spec, sizeof *spec) == 0;
}

/* The table for `spec`, or else the one to build it in: never `taken`, and by preference one that
 * has served a single image. */
static rf_ac_table *place_for(rf_huffman_tables *tables, const rf_huffman_spec *spec,
                              const rf_ac_table *taken) {
    rf_ac_table *spare = NULL;
    for (rf_ac_table *table = tables->kept; table < tables->kept + 2 * RF_JPEG_TABLES; table++) {
        if (is_built(&table->code, spec))
            return table;
        if (table != taken && (!spare || (spare->reused && !table->reused)))
            spare = table;
    }
    return spare;
}

static bool prepare_ac(rf_huffman_tables *tables, int32_t number, const rf_huffman_spec *spec,
                       bool skips) {
    _Static_assert(RF_JPEG_TABLES == 2, "a frame has one other AC table");
    rf_ac_table *table = tables->ac[number] = place_for(tables, spec, tables->ac[!number]);
    table->reused = is_built(&table->code, spec);
    return (table->reused && (table->has_skips || !skips)) ||
           build_ac(table, spec, table->reused, skips);
}

bool rf_huffman_prepare(rf_huffman_tables *tables, const rf_jpeg_frame *frame, bool skips) {
    memset(tables->ac, 0, sizeof tables->ac);
    for (int32_t i = 0; i < frame->component_count; i++) {
        int32_t dc = frame->components[i].dc_table, ac = frame->components[i].ac_table;
        const rf_huffman_spec *dc_spec = &frame->dc_specs[dc];
        if (!is_built(&tables->dc[dc].code, dc_spec) && !build_dc(&tables->dc[dc], dc_spec))
            return false;
        if (!tables->ac[ac] && !prepare_ac(tables, ac, &frame->ac_specs[ac], skips))
            return false;
    }
    return true;
}
