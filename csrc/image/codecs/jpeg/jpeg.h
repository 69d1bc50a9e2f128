/* Which decoder takes a JPEG. */
#pragma once

typedef enum {
    RF_JPEG_FASTEST, /* Ours where it has vector kernels and takes the file, else libjpeg-turbo. */
    RF_JPEG_LIBJPEG, /* The choice at the start when RECFEED_JPEG=libjpeg. */
    RF_JPEG_OWN,     /* Ours on any CPU, and an error where it gives up. */
} rf_jpeg_choice;

/* For tests. Holds for all threads, and returns the choice that it replaces. */
rf_jpeg_choice rf_jpeg_choose(rf_jpeg_choice choice);

/* Of a file that is decoded with halvings. Leaves the chroma that upsampling needs. */
enum { RF_LEAST_REDUCED_WIDTH = 24 };
