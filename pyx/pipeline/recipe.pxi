# What a pipeline makes of each record.

cdef dict ITEM_TYPES = {
    "integers": pipe.RF_INTEGERS,
    "floats": pipe.RF_FLOATS,
    "raw": pipe.RF_RAW,
    "strings": pipe.RF_STRINGS,
}


cdef int copy_field(field, list keys, pipe.rf_field *out) except -1:
    out.kind = pipe.rf_field_kind_named(field.kind.encode())
    if not out.kind:
        raise ValueError(f"there is no kind of field named {field.kind!r}")
    out.keys = keys + [0] * (pipe.RF_BOX_PARTS - len(keys))
    if field.plan is not None:
        out.plan = (<Plan?>field.plan).handle
    out.size.height, out.size.width = field.size
    out.pixel_type.channels, out.pixel_type.bits = field.pixel_type
    out.has_shape_keys = field.has_shape_keys
    out.raw_shape.height, out.raw_shape.width, out.raw_shape.channels = field.raw_shape
    out.frames, out.name_hash, out.turn = field.frames, field.name_hash, field.turn
    out.mixes = borrow(field.mixes)
    out.class_count = field.class_count
    out.fill_class = field.fill_class
    out.type = ITEM_TYPES[field.type]
    out.item_size = field.item_size
    out.count = field.count
    out.step_items = field.step_items
    out.steps_as_strings = field.steps_as_strings
    out.any_count = field.any_count
    out.least, out.most = field.integer_range
    out.fill = field.fill
    if field.encoding is not None:
        out.encoding = pipe.rf_encoding_named(field.encoding.encode())
        if not out.encoding:
            raise ValueError(f"there is no encoding named {field.encoding!r}")
        out.dtype = <const char *>borrow(field.dtype).data
        out.sides = borrow(field.sides)
    if field.default is not None:
        out.default_row = rf_piece(borrow(field.default).data, field.default_count)
    return 0


@cython.final
@cython.no_gc
cdef class Recipe:
    """An `rf_recipe`, made from each field's `Description`. Immutable."""

    cdef pipe.rf_recipe handle
    cdef tuple borrowed

    def __cinit__(self, str payload not None, tuple fields not None, max_nesting, max_record_bytes):
        cdef core.rf_error error
        keys = sorted(sorted({key for field in fields for key in field.keys}), key=len)
        self.borrowed = keys, fields
        self.handle.payload = pipe.rf_payload_kind_named(payload.encode())
        if not self.handle.payload:
            raise ValueError(f"there is no kind of payload named {payload!r}")
        self.handle.max_nesting = max_nesting
        self.handle.max_record_bytes = max_record_bytes
        self.set_keys(keys)
        self.set_fields(fields, {key: number for number, key in enumerate(keys)})
        check(pipe.rf_recipe_prepare(&self.handle, &error), &error)

    def __dealloc__(self):
        pipe.rf_recipe_release(&self.handle)
        free(<void *>self.handle.keys)
        free(self.handle.fields)

    cdef int set_keys(self, list keys) except -1:
        cdef core.rf_bytes *table = <core.rf_bytes *>zeroed(len(keys), sizeof(core.rf_bytes))
        self.handle.keys = table
        self.handle.key_count = len(keys)
        for i in range(len(keys)):
            table[i] = borrow(keys[i])
        return 0

    cdef int set_fields(self, tuple fields, dict key_numbers) except -1:
        cdef pipe.rf_field *table = <pipe.rf_field *>zeroed(len(fields), sizeof(pipe.rf_field))
        self.handle.fields = table
        self.handle.field_count = len(fields)
        for i in range(len(fields)):
            copy_field(fields[i], [key_numbers[key] for key in fields[i].keys], &table[i])
            if fields[i].follows is not None:
                table[i].follows = fields.index(fields[i].follows)
        return 0

    @property
    def row_bytes(self):
        """The bytes of one row in each output."""
        return [self.handle.outputs[i].row_bytes for i in range(self.handle.output_count)]

    @property
    def image_count(self):
        return self.handle.image_count
