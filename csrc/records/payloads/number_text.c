#include "records/payloads/number_text.h"

#include <math.h>
#include <strings.h>

static bool is_separator(uint8_t byte) {
    return byte == ' ' || byte == ',' || (byte >= '\t' && byte <= '\r');
}

static rf_bytes without_mark(rf_bytes text) {
    bool marked = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0;
    return marked ? (rf_bytes){text.data + 3, text.size - 3} : text;
}

static bool take_word(rf_bytes *text, rf_bytes *word) {
    size_t start = 0, end;
    while (start < text->size && is_separator(text->data[start]))
        start++;
    for (end = start; end < text->size && !is_separator(text->data[end]);)
        end++;
    *word = (rf_bytes){text->data + start, end - start};
    *text = (rf_bytes){text->data + end, text->size - end};
    return word->size;
}

static bool take(rf_bytes *word, uint8_t byte) {
    if (!word->size || *word->data != byte)
        return false;
    *word = (rf_bytes){word->data + 1, word->size - 1};
    return true;
}

/* Takes any sign, and says whether it was a minus. */
static bool take_minus(rf_bytes *word) {
    return !take(word, '+') && take(word, '-');
}

static bool take_digit(rf_bytes *word, unsigned *digit) {
    return word->size && (*digit = *word->data - '0') < 10 && take(word, *word->data);
}

static bool read_integer(rf_bytes word, int64_t *value) {
    bool negative = take_minus(&word), any = false;
    *value = 0;
    for (unsigned digit; take_digit(&word, &digit); any = true)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, negative ? -(int)digit : (int)digit, value))
            return false;
    return any && !word.size;
}

static bool is_word(rf_bytes word, const char *text) {
    return word.size == strlen(text) && strncasecmp((const char *)word.data, text, word.size) == 0;
}

/* The work is done in doubles, whose error is far below a float's last place. */
static bool read_float(rf_bytes word, float *value) {
    float sign = take_minus(&word) ? -1 : 1;
    if (is_word(word, "nan") || is_word(word, "inf")) {
        *value = is_word(word, "nan") ? NAN : sign * INFINITY;
        return true;
    }
    double mantissa = 0, scale = 0;
    bool any = false, fraction = false;
    for (unsigned digit;;) {
        if (!take_digit(&word, &digit)) {
            if (fraction || !(fraction = take(&word, '.')))
                break;
            continue;
        }
        any = true;
        bool counts = mantissa < 1e18;
        mantissa = counts ? mantissa * 10 + digit : mantissa;
        scale += (int)!counts - (int)fraction;
    }
    int64_t exponent = 0;
    if (!any ||
        (word.size && !((take(&word, 'e') || take(&word, 'E')) && read_integer(word, &exponent))))
        return false;
    scale += (double)exponent;
    double size = !mantissa   ? 0
                  : scale < 0 ? mantissa / pow(10, -scale)
                              : mantissa * pow(10, scale);
    *value = sign * (float)size;
    return isfinite(*value);
}

size_t rf_count_words(rf_bytes text) {
    size_t count = 0;
    text = without_mark(text);
    for (rf_bytes word; take_word(&text, &word);)
        count++;
    return count;
}

bool rf_text_to_int64(rf_bytes text, int64_t *into) {
    text = without_mark(text);
    for (rf_bytes word; take_word(&text, &word);)
        if (!read_integer(word, into++))
            return false;
    return true;
}

bool rf_text_to_float32(rf_bytes text, float *into) {
    text = without_mark(text);
    for (rf_bytes word; take_word(&text, &word);)
        if (!read_float(word, into++))
            return false;
    return true;
}
