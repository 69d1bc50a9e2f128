# Turning one tf.Example into Python objects.

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer

cdef object new_array = np.empty
cdef object INT64 = np.dtype(np.int64)
cdef object FLOAT32 = np.dtype(np.float32)

cdef enum:
    SHORT_LIST = 128

# Taking a new array's buffer costs more than parsing a short list. So those are parsed into this
# scratch, and copied out by a ready view of the right length. The GIL is held throughout: NumPy
# gives it up only for more than 500 items. With no GIL the scratch is unused, since taking turns at
# it would cost more than it saves.
cdef bytearray scratch = bytearray(SHORT_LIST * sizeof(int64_t))
cdef void *scratch_data = PyByteArray_AsString(scratch)
cdef list copy_int64s = [np.frombuffer(scratch, INT64)[:n].copy for n in range(SHORT_LIST + 1)]
cdef list copy_floats = [np.frombuffer(scratch, FLOAT32)[:n].copy for n in range(SHORT_LIST + 1)]


cdef str key_of(const rec.rf_entry *entry):
    return (<const char *>entry.key.data)[:entry.key.size].decode("utf-8", "surrogateescape")


cdef void fill(rec.rf_example *example, const rec.rf_values *values, void *into,
               size_t capacity) noexcept:
    if values.kind == rec.RF_INT64_LIST:
        rec.rf_values_to_int64(example, values, <int64_t *>into, capacity)
    else:
        rec.rf_values_to_float32(example, values, into, capacity)


cdef object numbers_of(rec.rf_example *example, const rec.rf_values *values):
    cdef Py_buffer view
    cdef bint integers = values.kind == rec.RF_INT64_LIST
    cdef size_t count = rec.rf_values_tally(example, values).count
    if count <= SHORT_LIST and not FREE_THREADED:
        fill(example, values, scratch_data, count)
        return (copy_int64s if integers else copy_floats)[count]()
    numbers = new_array(count, INT64 if integers else FLOAT32)
    PyObject_GetBuffer(numbers, &view, PyBUF_WRITABLE)
    fill(example, values, view.buf, count)
    PyBuffer_Release(&view)
    return numbers


cdef object values_of(rec.rf_example *example, rec.rf_values values):
    cdef core.rf_bytes string
    if values.kind == rec.RF_NO_KIND:
        return None
    if values.kind != rec.RF_BYTES_LIST:
        return numbers_of(example, &values)
    strings = []
    while rec.rf_values_next(example, &values, &string):
        strings.append(copy_of(string))
    return strings


cdef int require_example(const rec.rf_example *example) except -1:
    cdef core.rf_error error
    return check(rec.rf_example_verdict(example, &error), &error)


def parse_example(bytes payload not None, uint32_t max_nesting):
    """Maps each feature that has a kind to a 1-D array, or a list of bytes."""
    cdef rec.rf_example example = rec.rf_example_begin(borrow(payload), rec.RF_FEATURES,
                                                       max_nesting)
    cdef rec.rf_entry entry
    features = {}
    while rec.rf_example_next(&example, &entry):
        values = values_of(&example, rec.rf_entry_values(&example, &entry))
        if values is None:
            features.pop(key_of(&entry), None)
        else:
            features[key_of(&entry)] = values
    require_example(&example)
    return features


def parse_feature_lists(bytes payload not None, uint32_t max_nesting):
    """Maps each feature list to the values of its steps. A step with no kind is None."""
    cdef rec.rf_example example = rec.rf_example_begin(borrow(payload), rec.RF_FEATURE_LISTS,
                                                       max_nesting)
    cdef rec.rf_entry entry
    cdef rec.rf_steps steps
    cdef rec.rf_values values
    lists = {}
    while rec.rf_example_next(&example, &entry):
        steps = rec.rf_entry_steps(&entry)
        lists[key_of(&entry)] = found = []
        while rec.rf_steps_next(&example, &steps, &values):
            found.append(values_of(&example, values))
    require_example(&example)
    return lists


cdef tuple description_of(rec.rf_example *example, rec.rf_values values):
    cdef rec.rf_tally tally = rec.rf_values_tally(example, &values)
    return rec.rf_kind_name(values.kind).decode("ascii"), tally.count, tally.string_bytes


def describe_example(bytes payload not None, uint32_t max_nesting):
    """Maps each feature to its kind, its number of values and the bytes in its strings."""
    cdef rec.rf_example example = rec.rf_example_begin(borrow(payload), rec.RF_FEATURES,
                                                       max_nesting)
    cdef rec.rf_entry entry
    features = {}
    while rec.rf_example_next(&example, &entry):
        features[key_of(&entry)] = description_of(&example, rec.rf_entry_values(&example, &entry))
    require_example(&example)
    return features


def describe_feature_lists(bytes payload not None, uint32_t max_nesting):
    """As `describe_example`, for all the steps of each feature list, as far as they parse."""
    cdef rec.rf_example example = rec.rf_example_begin(borrow(payload), rec.RF_FEATURE_LISTS,
                                                       max_nesting)
    cdef rec.rf_entry entry
    cdef rec.rf_values values
    cdef core.rf_error error
    lists = {}
    while rec.rf_example_next(&example, &entry):
        if rec.rf_feature_list_values(&example, &entry, &values, &error) == core.RF_OK:
            lists[key_of(&entry)] = description_of(&example, values)
    return lists


cdef enum:
    MOST_PICKED = 64


@cython.final
cdef class Picker:
    """Parses just the `wanted` features, which map to "bytes", "float32" or "int64".

    Gives arrays, and plain `bytes` for one string. Any payload that does not simply have them is
    left to `otherwise`.
    """

    cdef core.rf_bytes keys[MOST_PICKED]
    cdef rec.rf_kind kinds[MOST_PICKED]
    cdef list names, encoded_names
    cdef uint32_t max_nesting
    cdef object otherwise

    def __cinit__(self, dict wanted not None, otherwise, uint32_t max_nesting):
        kinds = {"bytes": rec.RF_BYTES_LIST, "float32": rec.RF_FLOAT_LIST}
        self.names = list(wanted) if len(wanted) <= MOST_PICKED else []
        self.encoded_names = [name.encode("utf-8", "surrogateescape") for name in self.names]
        for i, name in enumerate(self.names):
            self.keys[i] = borrow(self.encoded_names[i])
            self.kinds[i] = kinds.get(wanted[name], rec.RF_INT64_LIST)
        self.max_nesting = max_nesting
        self.otherwise = otherwise

    def parse(self, bytes payload not None):
        cdef rec.rf_example example = rec.rf_example_begin(borrow(payload), rec.RF_FEATURES,
                                                           self.max_nesting)
        cdef rec.rf_values found[MOST_PICKED]
        cdef rec.rf_entry entry
        cdef core.rf_bytes string, another
        cdef core.rf_error error
        cdef size_t i, count = len(self.names)
        for i in range(count):
            found[i].kind = rec.RF_NO_KIND
        while rec.rf_example_next(&example, &entry):
            for i in range(count):
                if entry.key.size == self.keys[i].size and not memcmp(
                        entry.key.data, self.keys[i].data, entry.key.size):
                    found[i] = rec.rf_entry_values(&example, &entry)
        item = {}
        for i in range(count):
            if found[i].kind != self.kinds[i]:
                return self.otherwise(payload)
            if found[i].kind != rec.RF_BYTES_LIST:
                item[self.names[i]] = numbers_of(&example, &found[i])
            elif (rec.rf_values_next(&example, &found[i], &string)
                  and not rec.rf_values_next(&example, &found[i], &another)):
                item[self.names[i]] = copy_of(string)
            else:
                return self.otherwise(payload)
        if count and rec.rf_example_verdict(&example, &error) == core.RF_OK:
            return item
        return self.otherwise(payload)
