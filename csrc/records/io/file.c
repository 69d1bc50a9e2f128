#include "records/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "core/random.h"
#include "core/wait_gauge.h"
#include "records/io/crc32c.h"

#define CLOSED (1u << 31)

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

enum {
    SAMPLE_SIZE = 4 << 10,
    SAMPLES_IN_A_DATASET = 1024,
    FEWEST_SAMPLES = 3,
    MOST_SAMPLES = 32,
    SETTLING_NANOSECONDS = 1000000000,
    WHOLE_STEP = 16 << 10,    /* A file is read whole if that takes no more reads than sampling. */
    ADVISED_STEP = 128 << 10, /* Linux may ignore the rest of a longer range. */
};

static atomic_size_t descriptors_kept;

static _Thread_local struct {
    const rf_file *file; /* Or NULL. */
    int descriptor;
} held;

/* Three quarters of the process's descriptors are left to the program around us. */
static bool may_keep_descriptor(void) {
    struct rlimit limit;
    size_t share = getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur / 4 : 0;
    if (atomic_fetch_add(&descriptors_kept, 1) < share)
        return true;
    atomic_fetch_sub(&descriptors_kept, 1);
    return false;
}

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* The time of the last status change gives away a copy that restores the modification time. */
static uint64_t stamp_of(const struct stat *info) {
    uint64_t stamp = rf_scramble(info->st_ino) + info->st_size;
    stamp = rf_scramble(stamp) + nanoseconds(info->st_mtim);
    return rf_scramble(stamp) + nanoseconds(info->st_ctim);
}

/* Without O_NONBLOCK, opening a pipe waits for its writer. */
static int open_to_read(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static rf_status open_path(const char *path, int *descriptor, struct stat *info, rf_error *error) {
    *descriptor = open_to_read(path);
    if (*descriptor < 0)
        return rf_fail_errno(error, errno);
    rf_status status = RF_OK;
    if (fstat(*descriptor, info) != 0)
        status = rf_fail_errno(error, errno);
    else if (S_ISDIR(info->st_mode))
        status = rf_fail_errno(error, EISDIR);
    else if (!S_ISREG(info->st_mode))
        status = rf_fail(error, RF_BAD_FORMAT, "is a pipe or a device; save it to a file first");
    if (status != RF_OK)
        close(*descriptor);
    return status;
}

static rf_status open_file(rf_file *file, const char *path, bool hold, rf_error *error) {
    int descriptor;
    struct stat info;
    RF_TRY(open_path(path, &descriptor, &info, error));
    if (!may_keep_descriptor()) {
        if (hold) {
            held.file = file;
            held.descriptor = descriptor;
        } else {
            close(descriptor);
        }
        descriptor = -1;
    }
    *file = (rf_file){.path = path,
                      .size = info.st_size,
                      .modified = nanoseconds(info.st_mtim),
                      .stamp = stamp_of(&info),
                      .descriptor = descriptor};
    return RF_OK;
}

rf_status rf_file_open(rf_file *file, const char *path, rf_error *error) {
    return open_file(file, path, false, error);
}

rf_status rf_file_open_and_hold(rf_file *file, const char *path, rf_error *error) {
    rf_file_let_go();
    return open_file(file, path, true, error);
}

/* If the file cannot be opened, the next read will say why. */
void rf_file_hold(rf_file *file) {
    rf_file_let_go();
    if (file->descriptor < 0 && !file->fetch && (held.descriptor = open_to_read(file->path)) >= 0)
        held.file = file;
}

void rf_file_let_go(void) {
    if (held.file)
        close(held.descriptor);
    held.file = NULL;
}

/* The descriptor that is kept or held, or -1. */
static int descriptor_of(const rf_file *file) {
    return file->descriptor < 0 && held.file == file ? held.descriptor : file->descriptor;
}

void rf_file_open_remote(rf_file *file, uint64_t size, int64_t modified, rf_fetch fetch,
                         void *context) {
    *file = (rf_file){.path = "",
                      .size = size,
                      .modified = modified,
                      .descriptor = -1,
                      .fetch = fetch,
                      .context = context};
}

static rf_status fail_changed(rf_error *error) {
    rf_fail(error, RF_OS_ERROR, "the file was changed or replaced while being read; open it again");
    error->os_errno = ESTALE;
    return RF_OS_ERROR;
}

static bool enter(rf_file *file) {
    unsigned users = atomic_load(&file->users);
    while (!(users & CLOSED))
        if (atomic_compare_exchange_weak(&file->users, &users, users + 1))
            return true;
    return false;
}

static void leave(rf_file *file) {
    if (atomic_fetch_sub(&file->users, 1) == CLOSED + 1 && file->descriptor >= 0) {
        close(file->descriptor);
        atomic_fetch_sub(&descriptors_kept, 1);
    }
}

static rf_status read_fully(int descriptor, uint64_t offset, uint8_t *into, size_t size,
                            rf_error *error) {
    while (size) {
        ssize_t got = pread(descriptor, into, RF_MIN(size, 1u << 30), offset);
        if (got == 0)
            return fail_changed(error);
        if (got < 0 && errno != EINTR)
            return rf_fail_errno(error, errno);
        if (got > 0)
            offset += got, into += got, size -= got;
    }
    return RF_OK;
}

static bool is_digested_whole(const rf_file *file) {
    return file->size <= file->samples * WHOLE_STEP;
}

static void advise(int descriptor, uint64_t offset, uint64_t size) {
    for (uint64_t end = offset + size; offset < end; offset += ADVISED_STEP) {
        int count = RF_MIN(end - offset, ADVISED_STEP);
#ifdef __APPLE__
        fcntl(descriptor, F_RDADVISE, &(struct radvisory){offset, count});
#else
        posix_fadvise(descriptor, offset, count, POSIX_FADV_WILLNEED);
#endif
    }
}

typedef struct {
    uint64_t offset;
    size_t size; /* 0 past the last piece. */
} digested_piece;

static digested_piece piece_of(const rf_file *file, uint64_t number) {
    if (is_digested_whole(file)) {
        uint64_t offset = RF_MIN(number * WHOLE_STEP, file->size);
        return (digested_piece){offset, RF_MIN(file->size - offset, WHOLE_STEP)};
    }
    uint64_t last = file->samples - 1, stride = file->size / last / SAMPLE_SIZE * SAMPLE_SIZE;
    return (digested_piece){number < last ? number * stride : file->size - SAMPLE_SIZE,
                            number <= last ? SAMPLE_SIZE : 0};
}

/* Covers the size that the file had when opened, so one that has only grown reads as it was. */
static rf_status digest_of(const rf_file *file, int descriptor, uint32_t *digest, rf_error *error) {
    uint8_t bytes[WHOLE_STEP];
    rf_wait_gauge gauge = {0};
    digested_piece piece, later;
    uint64_t advised = 0;
    *digest = 0;
    for (uint64_t i = 0; (piece = piece_of(file, i)).size; i++) {
        rf_wait_gauge_start(&gauge);
        RF_TRY(read_fully(descriptor, piece.offset, bytes, piece.size, error));
        rf_wait_gauge_stop(&gauge, piece.size);
        *digest = rf_crc32c(*digest, (rf_bytes){bytes, piece.size});
        /* After one slow read, the rest are fetched together. */
        for (advised = RF_MAX(advised, i + 1); gauge.slow && (later = piece_of(file, advised)).size;
             advised++)
            advise(descriptor, later.offset, later.size);
    }
    return RF_OK;
}

/* A write changes the stamp first and the bytes later, so old bytes under a new stamp prove nothing
 * until that stamp has stood for a while. */
static bool has_settled(rf_file *file, uint64_t stamp) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (atomic_load(&file->new_stamp) == stamp)
        return nanoseconds(now) > atomic_load(&file->new_stamp_seen_at) + SETTLING_NANOSECONDS;
    atomic_store(&file->new_stamp_seen_at, nanoseconds(now));
    atomic_store(&file->new_stamp, stamp);
    return false;
}

static rf_status check_descriptor(rf_file *file, int descriptor, rf_error *error) {
    struct stat info;
    if (fstat(descriptor, &info) != 0)
        return rf_fail_errno(error, errno);
    uint64_t stamp = stamp_of(&info);
    if (stamp == atomic_load(&file->stamp))
        return RF_OK;
    if (!file->samples)
        return fail_changed(error);
    uint32_t digest;
    RF_TRY(digest_of(file, descriptor, &digest, error));
    if (digest != file->digest)
        return fail_changed(error);
    if (file->touched && !is_digested_whole(file) &&
        nanoseconds(info.st_mtim) != (uint64_t)file->modified)
        atomic_store(file->touched, file);
    if (has_settled(file, stamp))
        atomic_store(&file->stamp, stamp);
    return RF_OK;
}

/* Checks for a change at once, because by the next read the path may name another file. */
static rf_status reopen_and_read(rf_file *file, uint64_t offset, void *into, size_t size,
                                 rf_error *error) {
    bool is_held = held.file == file;
    int descriptor = is_held ? held.descriptor : open_to_read(file->path);
    if (descriptor < 0)
        return rf_fail_errno(error, errno);
    rf_status status = read_fully(descriptor, offset, into, size, error);
    if (status == RF_OK)
        status = check_descriptor(file, descriptor, error);
    if (!is_held)
        close(descriptor);
    return status;
}

static rf_status fail_closed(rf_error *error) {
    return rf_fail(error, RF_CLOSED, "the dataset is closed");
}

rf_status rf_file_take_digest(rf_file *file, size_t files, rf_error *error) {
    if (file->fetch)
        return RF_OK;
    file->samples = RF_MIN(RF_MAX(SAMPLES_IN_A_DATASET / files, FEWEST_SAMPLES), MOST_SAMPLES);
    return digest_of(file, descriptor_of(file), &file->digest, error);
}

rf_status rf_file_read_unchecked(rf_file *file, uint64_t offset, void *into, size_t size,
                                 rf_error *error) {
    if (!enter(file))
        return fail_closed(error);
    rf_status status;
    if (file->fetch)
        status = file->fetch(file->context, offset, into, size, error);
    else if (file->descriptor >= 0)
        status = read_fully(file->descriptor, offset, into, size, error);
    else
        status = reopen_and_read(file, offset, into, size, error);
    leave(file);
    return status;
}

rf_status rf_file_check_unchanged(rf_file *file, rf_error *error) {
    if (file->descriptor < 0)
        return RF_OK;
    if (!enter(file))
        return fail_closed(error);
    rf_status status = check_descriptor(file, file->descriptor, error);
    leave(file);
    return status;
}

rf_status rf_file_read(rf_file *file, uint64_t offset, void *into, size_t size, rf_error *error) {
    RF_TRY(rf_file_read_unchecked(file, offset, into, size, error));
    return rf_file_check_unchanged(file, error);
}

void rf_file_prefetch(rf_file *file, uint64_t offset, uint64_t size) {
    if (descriptor_of(file) >= 0 && enter(file)) {
        advise(descriptor_of(file), offset, size);
        leave(file);
    }
}

void rf_file_close(rf_file *file) {
    if (file->path && enter(file)) {
        atomic_fetch_or(&file->users, CLOSED);
        leave(file);
    }
}
