#include "image/codecs/libtiff_errors.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

typedef void error_handler(const char *module, const char *format, va_list arguments);

static error_handler *earlier_handler;
static _Thread_local bool catching;
static _Thread_local char first_error[160];

static void handle(const char *module, const char *format, va_list arguments) {
    if (!catching && earlier_handler)
        earlier_handler(module, format, arguments);
    else if (catching && !*first_error)
        vsnprintf(first_error, sizeof first_error, format, arguments);
}

void rf_libtiff_hook(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    error_handler *(*set_handler)(error_handler *) =
        library ? dlsym(library, "TIFFSetErrorHandler") : NULL;
    error_handler *replaced = set_handler ? set_handler(handle) : NULL;
    if (replaced != handle)
        earlier_handler = replaced;
}

void rf_libtiff_start_catching(void) {
    catching = true;
    *first_error = '\0';
}

const char *rf_libtiff_stop_catching(void) {
    catching = false;
    return first_error;
}
