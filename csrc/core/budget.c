#include "core/budget.h"

#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

bool rf_budget_take(rf_budget *budget, size_t size) {
    if (!budget)
        return true;
    size_t used = atomic_load(&budget->used);
    do {
        if (size > budget->limit - used)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + size));
    return true;
}

void rf_budget_return(rf_budget *budget, size_t size) {
    if (budget)
        atomic_fetch_sub(&budget->used, size);
}

void *rf_pages_map(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
#ifdef MADV_HUGEPAGE
    /* Faulting a new batch in 4 KiB at a time costs more than normalising it. */
    if (size >= 2 * HUGE_PAGE)
        madvise(pages, size, MADV_HUGEPAGE);
#endif
    return pages;
}

void rf_pages_unmap(void *pages, size_t size) {
    munmap(pages, size);
}
