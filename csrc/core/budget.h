/* A memory limit that threads draw on, and pages that go back to the system when freed. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t limit;
    atomic_size_t used;
} rf_budget;

/* Never waits. A NULL budget has no limit. */
bool rf_budget_take(rf_budget *budget, size_t size);
void rf_budget_return(rf_budget *budget, size_t size);

/* Zeroed pages, or NULL. malloc would keep freed memory of this size for itself. */
void *rf_pages_map(size_t size);
void rf_pages_unmap(void *pages, size_t size);
