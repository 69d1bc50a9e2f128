#include "records/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#define CLOSED (1u << 31)

static atomic_size_t descriptors_kept;

/* Three quarters of the process's descriptors are left to the program around us. */
static bool may_keep_descriptor(void) {
    struct rlimit limit;
    size_t share = getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur / 4 : 0;
    if (atomic_fetch_add(&descriptors_kept, 1) < share)
        return true;
    atomic_fetch_sub(&descriptors_kept, 1);
    return false;
}

static int64_t modified(const struct stat *info) {
#ifdef __APPLE__
    struct timespec time = info->st_mtimespec;
#else
    struct timespec time = info->st_mtim;
#endif
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

static rf_status open_path(const char *path, int *descriptor, struct stat *info, rf_error *error) {
    /* Without O_NONBLOCK, opening a pipe waits for its writer. */
    *descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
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

rf_status rf_file_open(rf_file *file, const char *path, rf_error *error) {
    int descriptor;
    struct stat info;
    RF_TRY(open_path(path, &descriptor, &info, error));
    if (!may_keep_descriptor()) {
        close(descriptor);
        descriptor = -1;
    }
    *file = (rf_file){.path = path,
                      .size = info.st_size,
                      .inode = info.st_ino,
                      .modified = modified(&info),
                      .descriptor = descriptor};
    return RF_OK;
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

static bool is_unchanged(const rf_file *file, const struct stat *info) {
    return info->st_ino == file->inode && (uint64_t)info->st_size == file->size &&
           modified(info) == file->modified;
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

static rf_status reopen_and_read(const rf_file *file, uint64_t offset, void *into, size_t size,
                                 rf_error *error) {
    int descriptor;
    struct stat info;
    RF_TRY(open_path(file->path, &descriptor, &info, error));
    rf_status status = is_unchanged(file, &info) ? read_fully(descriptor, offset, into, size, error)
                                                 : fail_changed(error);
    close(descriptor);
    return status;
}

rf_status rf_file_read(rf_file *file, uint64_t offset, void *into, size_t size, rf_error *error) {
    if (!enter(file))
        return rf_fail(error, RF_CLOSED, "the dataset is closed");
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
    if (file->descriptor < 0 || !enter(file))
        return RF_OK;
    struct stat info;
    bool changed = fstat(file->descriptor, &info) == 0 && !is_unchanged(file, &info);
    leave(file);
    return changed ? fail_changed(error) : RF_OK;
}

void rf_file_close(rf_file *file) {
    if (file->path && enter(file)) {
        atomic_fetch_or(&file->users, CLOSED);
        leave(file);
    }
}
