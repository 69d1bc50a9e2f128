/* For LD_PRELOAD: every pread sleeps first, and those that begin during another are counted. */
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

atomic_int reads_that_overlapped;
static atomic_int under_way;

ssize_t pread(int descriptor, void *into, size_t size, off_t offset) {
    reads_that_overlapped += under_way++ > 0;
    usleep(3000);
    under_way--;
    return syscall(SYS_pread64, descriptor, into, size, offset);
}

ssize_t pread64(int descriptor, void *into, size_t size, off_t offset)
    __attribute__((alias("pread")));
