/* Which decoder takes a PNG. */
#pragma once

typedef enum {
    RF_PNG_FASTEST, /* Ours where it takes the file, else libpng. */
    RF_PNG_LIBPNG,  /* The choice at the start when RECFEED_PNG=libpng. */
    RF_PNG_OWN,     /* Ours, and an error where it gives up. */
} rf_png_choice;

/* For tests. Holds for all threads. */
void rf_png_choose(rf_png_choice choice);
