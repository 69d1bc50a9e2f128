/* The state that rf_libjpeg_codec keeps from one image to the next, to spare itself malloc. */
#pragma once

typedef struct rf_libjpeg rf_libjpeg;

/* NULL when out of memory. */
rf_libjpeg *rf_libjpeg_new(void);
void rf_libjpeg_free(rf_libjpeg *jpeg);
