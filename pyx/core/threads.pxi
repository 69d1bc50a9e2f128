# Sharing objects between threads.
#
# On a free-threaded Python, a critical section does for one object what the GIL does for all: it
# too is given up in a `nogil` block, and may be in any call of Python. Elsewhere it is no code.

cdef extern from *:
    const bint FREE_THREADED "CYTHON_COMPILING_IN_CPYTHON_FREETHREADING"


cdef int refuse_second_thread() except -1:
    raise ValueError("this iterator is in use by another thread; give each its own")


cdef class Exclusive:
    """An iterator that refuses a second thread while one is in it.

    A subclass in Python defines `next_item()`. A guard in Python would slow each record.
    """

    cdef bint busy

    @cython.final
    @cython.critical_section
    cdef inline bint set_busy(self, bint busy) noexcept:
        """Returns what it was."""
        busy, self.busy = self.busy, busy
        return busy

    @cython.final
    cdef inline int enter(self) except -1:
        return refuse_second_thread() if self.set_busy(True) else 0

    @cython.final
    cdef inline void leave(self) noexcept:
        self.set_busy(False)

    def __iter__(self):
        return self

    def __next__(self):
        self.enter()
        try:
            return self.next_item()
        finally:
            self.leave()
