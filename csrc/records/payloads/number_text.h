/* Numbers written as decimal text, with white space or commas between them, in any locale. */
#pragma once

#include <stdbool.h>

#include "core/bytes.h"

/* How many words `text` has. A byte order mark is no part of the first. */
size_t rf_count_words(rf_bytes text);

/* Each writes one number for each word. False if a word is not such a number. */
bool rf_text_to_int64(rf_bytes text, int64_t *into);
bool rf_text_to_float32(rf_bytes text, float *into);
