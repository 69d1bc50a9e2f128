/* libtiff prints its errors, and Pillow passes over some of them. This catches them instead, for
 * one thread. Other threads' errors still go to the handler that libtiff had. */
#pragma once

/* Hooks the libtiff that the loaded library at `path` links, if it links one. Call it once. */
void rf_libtiff_hook(const char *path);

void rf_libtiff_start_catching(void);

/* Returns the first error since the start, or "". */
const char *rf_libtiff_stop_catching(void);
