/* A memory manager for libjpeg that takes everything from an arena and frees nothing. */
#pragma once

#include <stdio.h> /* jpeglib.h needs FILE. */

#include <jpeglib.h>

#include "core/arena.h"

/* setup.py asks pkg-config, but the compiler may find another library's headers first. */
#if !defined(LIBJPEG_TURBO_VERSION_NUMBER) || LIBJPEG_TURBO_VERSION_NUMBER < 2001000
#error "recfeed needs libjpeg-turbo 2.1 or later, and this jpeglib.h is older or is IJG's"
#endif

typedef struct {
    struct jpeg_memory_mgr methods;
    rf_arena *arena;
} rf_libjpeg_memory;

/* When the arena refuses, libjpeg fails with JERR_OUT_OF_MEMORY. */
rf_libjpeg_memory rf_libjpeg_memory_from(rf_arena *arena);
