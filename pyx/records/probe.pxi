# Finding out whether a source's storage is slow.

cdef extern from "core/wait_gauge.h" nogil:
    ctypedef struct rf_wait_gauge:
        int64_t waited

    void rf_wait_gauge_watch(rf_wait_gauge *gauge)
    void rf_wait_gauge_start(rf_wait_gauge *gauge)
    void rf_wait_gauge_stop(rf_wait_gauge *gauge, size_t bytes_read)


def probe(Source source not None, int64_t position):
    """Fetches a record, and gives the seconds that it waited for storage and its size, or 0.

    Python cannot time this itself, since waiting for the GIL looks like waiting for a disk.
    """
    cdef Reader reader = Reader(source)
    cdef core.rf_error error
    cdef rf_wait_gauge gauge
    cdef size_t size = 0
    source.require_open()
    if not source.first <= position < source.first + source.count:
        raise IndexError(position)
    with nogil:
        rf_wait_gauge_watch(&gauge)
        rf_wait_gauge_start(&gauge)
        if rec.rf_reader_fetch(&reader.handle, position, 0, &reader.record, &error) == core.RF_OK:
            size = reader.record.payload.size
        rf_wait_gauge_stop(&gauge, size)
    return gauge.waited / 1e9, size
