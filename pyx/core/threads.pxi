# Sharing objects between threads.
#
# On a free-threaded Python, a critical section does for one object what the GIL does for all: it
# too is given up in a `nogil` block, and may be in any call of Python. Elsewhere it is no code.

cdef extern from *:
    const bint FREE_THREADED "CYTHON_COMPILING_IN_CPYTHON_FREETHREADING"


cdef class Exclusive:
    """An iterator that refuses a second thread while one is in it.

    A subclass in Python defines `next_item()`. A guard in Python would slow each record.
    """

    cdef bint busy

    @cython.final
    @cython.critical_section
    cdef inline int enter(self) except -1:
        if self.busy:
            raise ValueError("this iterator is in use by another thread; give each its own")
        self.busy = True
        return 0

    @cython.final
    @cython.critical_section
    cdef inline void leave(self) noexcept:
        self.busy = False

    def __iter__(self):
        return self

    def __next__(self):
        self.enter()
        try:
            return self.next_item()
        finally:
            self.leave()
