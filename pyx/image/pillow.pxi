# The callback through which the codec of BMP, GIF, TIFF and PPM reaches Pillow.

cdef extern from "core/status.h" nogil:
    core.rf_status rf_fail(core.rf_error *error, core.rf_status status, const char *format, ...)


cdef extern from "image/codecs/libtiff_errors.h" nogil:
    void rf_libtiff_hook(const char *path)
    void rf_libtiff_start_catching()
    const char *rf_libtiff_stop_catching()


cdef extern from "image/codecs/pillow.h" nogil:
    enum:
        RF_MAX_SIDE
        RF_PIXEL_BYTES

    ctypedef struct rf_span:
        int start
        int length

    ctypedef struct rf_rect:
        rf_span x
        rf_span y

    ctypedef struct rf_image:
        img.rf_size size
        uint8_t *pixels

    ctypedef struct rf_pillow_header:
        img.rf_size size
        int channels
        int stored_channels
        bint sixteen_bits
        bint several_frames
        int orientation
        size_t working_bytes

    ctypedef struct rf_pillow_request:
        const char *format
        core.rf_bytes encoded
        bint stored
        rf_rect rect
        rf_image image
        rf_image low_bytes
        rf_pillow_header header

    ctypedef core.rf_status rf_pillow_reader(rf_pillow_request *request,
                                             core.rf_error *error) noexcept

    uint8_t *rf_image_row(const rf_image *image, int y)
    void rf_pillow_set_reader(rf_pillow_reader *reader)


cdef object open_with_pillow = None
MAX_SIDE = RF_MAX_SIDE


def set_pillow_opener(opener):
    """`opener(format, data, stored)` gives a context manager for a `recfeed._images` Picture."""
    global open_with_pillow
    open_with_pillow = opener
    rf_pillow_set_reader(read_with_pillow)


def hook_libtiff(bytes library not None):
    rf_libtiff_hook(library)


def start_catching_libtiff():
    rf_libtiff_start_catching()


def stop_catching_libtiff():
    """This thread's first error since it started catching, or ""."""
    return rf_libtiff_stop_catching().decode("utf-8", "backslashreplace")


cdef int copy_band(const uint8_t[:, :, ::1] band, const rf_image *image, int top) except -1:
    cdef int y
    if (band.shape[0] > image.size.height - top or band.shape[1] != image.size.width
            or band.shape[2] != RF_PIXEL_BYTES):
        raise ValueError("the rows do not fit the image")
    for y in range(band.shape[0]):
        memcpy(rf_image_row(image, top + y), &band[y, 0, 0], band.shape[1] * RF_PIXEL_BYTES)
    return 0


cdef int answer(rf_pillow_request *request) except -1:
    cdef rf_pillow_header *header = &request.header
    cdef rf_rect rect = request.rect
    cdef int top = 0
    format = request.format.decode("ascii")
    with open_with_pillow(format, copy_of(request.encoded), request.stored) as picture:
        if not rect.y.length:
            (header.size.width, header.size.height, header.channels, header.stored_channels,
             header.sixteen_bits, header.several_frames, header.orientation,
             header.working_bytes) = picture.header()
            return 0
        for band, low_bytes in picture.bands(rect.x.start, rect.y.start, rect.x.length,
                                             rect.y.length):
            copy_band(band, &request.image, top)
            if request.low_bytes.pixels:
                copy_band(low_bytes, &request.low_bytes, top)
            top += len(band)
    return 0


cdef core.rf_status fail_saying(core.rf_status status, str reason, core.rf_error *error) noexcept:
    cdef bytes message = reason.encode("utf-8", "backslashreplace")
    return rf_fail(error, status, "%s", <const char *>message)


cdef core.rf_status read_with_pillow(rf_pillow_request *request,
                                     core.rf_error *error) noexcept with gil:
    try:
        answer(request)
    except errors.ImageDecodeError as fault:
        return fail_saying(core.RF_BAD_IMAGE, fault.reason, error)
    except errors.LimitError as fault:
        return fail_saying(core.RF_OVER_CAP, fault.reason, error)
    except Exception as failure:  # Not the image's fault, so no policy may pass over it.
        return fail_saying(core.RF_BAD_FORMAT, f"Pillow cannot be used: {failure!r}", error)
    except BaseException as interruption:  # Signals reach no thread that serves a pipeline.
        return fail_with(interruption, error)
    return core.RF_OK
