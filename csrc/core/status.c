#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

rf_status rf_fail(rf_error *error, rf_status status, const char *format, ...) {
    error->status = status;
    error->os_errno = 0;
    error->place = (rf_place){-1, -1, -1};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

rf_status rf_fail_errno(rf_error *error, int os_errno) {
    rf_fail(error, RF_OS_ERROR, "%s", "");
    error->os_errno = os_errno;
    return RF_OS_ERROR;
}

rf_status rf_fail_no_memory(rf_error *error) {
    return rf_fail(error, RF_NO_MEMORY, "the system has no more memory to give");
}

void rf_error_append(rf_error *error, const char *format, ...) {
    size_t used = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
    va_end(arguments);
}
