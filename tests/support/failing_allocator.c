/* Linked into a test build with --wrap, so that the nth allocation of recfeed's own fails. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED atomic_long allocations_until_failure = -1;
EXPORTED atomic_long allocations_alive;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void __real_free(void *memory);
void *__real_mmap(void *at, size_t size, int protection, int flags, int file, off_t offset);
int __real_munmap(void *at, size_t size);
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

static bool fails(void) {
    return allocations_until_failure-- == 0;
}

static bool allocates(void) {
    bool succeeds = !fails();
    allocations_alive += succeeds;
    return succeeds;
}

void *__wrap_malloc(size_t size) {
    return allocates() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return allocates() ? __real_calloc(count, size) : NULL;
}

void __wrap_free(void *memory) {
    allocations_alive -= memory != NULL;
    __real_free(memory);
}

void *__wrap_mmap(void *at, size_t size, int protection, int flags, int file, off_t offset) {
    return allocates() ? __real_mmap(at, size, protection, flags, file, offset) : MAP_FAILED;
}

int __wrap_munmap(void *at, size_t size) {
    allocations_alive--;
    return __real_munmap(at, size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    return fails() ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}
