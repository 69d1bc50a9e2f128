# Turning one tf.Example into Python objects.

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer

cdef object new_array = np.empty
cdef object INT64 = np.dtype(np.int64)
cdef object FLOAT32 = np.dtype(np.float32)


cdef str key_of(const rec.rf_entry *entry):
    return (<const char *>entry.key.data)[:entry.key.size].decode("utf-8", "surrogateescape")


cdef object values_of(rec.rf_example *example, rec.rf_values values):
    cdef core.rf_bytes string
    cdef Py_buffer view
    if values.kind == rec.RF_NO_KIND:
        return None
    if values.kind == rec.RF_BYTES_LIST:
        strings = []
        while rec.rf_values_next(example, &values, &string):
            strings.append(copy_of(string))
        return strings
    cdef size_t count = rec.rf_values_tally(example, &values).count
    numbers = new_array(count, INT64 if values.kind == rec.RF_INT64_LIST else FLOAT32)
    PyObject_GetBuffer(numbers, &view, PyBUF_WRITABLE)
    if values.kind == rec.RF_INT64_LIST:
        rec.rf_values_to_int64(example, &values, <int64_t *>view.buf, count)
    else:
        rec.rf_values_to_float32(example, &values, view.buf, count)
    PyBuffer_Release(&view)
    return numbers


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


def describe_example(bytes payload not None, uint32_t max_nesting):
    """Maps each feature to its kind, its number of values and the bytes in its strings."""
    cdef rec.rf_example example = rec.rf_example_begin(borrow(payload), rec.RF_FEATURES,
                                                       max_nesting)
    cdef rec.rf_entry entry
    cdef rec.rf_values values
    cdef rec.rf_tally tally
    features = {}
    while rec.rf_example_next(&example, &entry):
        values = rec.rf_entry_values(&example, &entry)
        tally = rec.rf_values_tally(&example, &values)
        kind = rec.rf_kind_name(values.kind).decode("ascii")
        features[key_of(&entry)] = kind, tally.count, tally.string_bytes
    require_example(&example)
    return features
