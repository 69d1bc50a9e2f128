# One record's row, without a pipeline.

@cython.final
@cython.no_gc
cdef class RowMaker:
    """Follows a recipe for one payload at a time, outside any loader. One thread at a time."""

    cdef Recipe recipe
    cdef pipe.rf_row_builder builder
    cdef pipe.rf_batch batch
    cdef list buffers

    def __cinit__(self, Recipe recipe not None):
        cdef core.rf_error error
        self.recipe = recipe
        pipe.rf_batch_init(&self.batch, NULL)
        self.buffers = [bytearray(size or 1) for size in recipe.row_bytes]
        self.batch.outputs = <uint8_t **>zeroed(len(self.buffers), sizeof(uint8_t *))
        for i in range(len(self.buffers)):
            self.batch.outputs[i] = <uint8_t *>PyByteArray_AsString(self.buffers[i])
        check(pipe.rf_row_builder_start(&self.builder, &recipe.handle, NULL, &error), &error)

    def __dealloc__(self):
        pipe.rf_row_builder_free(&self.builder)
        core.rf_arena_release(&self.batch.extras)
        free(self.batch.outputs)

    def outputs(self, bytes payload not None, uint64_t key=0):
        """Each field's outputs, for a batch of this one row. `key` fixes every random draw."""
        cdef const pipe.rf_recipe *recipe = &self.recipe.handle
        cdef pipe.rf_row row
        cdef core.rf_error error
        cdef size_t i, j
        pipe.rf_batch_clear(&self.batch)
        memset(&row, 0, sizeof(row))
        row.batch = &self.batch
        cdef core.rf_bytes record = borrow(payload)
        if recipe.image_count:
            with nogil:
                status = pipe.rf_row_builder_fill(&self.builder, record, 0, key, &row, &error)
        else:  # Getting the GIL back would take longer than the row.
            status = pipe.rf_row_builder_fill(&self.builder, record, 0, key, &row, &error)
        check(status, &error)
        return [
            [copy_output(&self.batch, &recipe.fields[i].outputs[j], 1)
             for j in range(recipe.fields[i].output_count)]
            for i in range(recipe.field_count)
        ]
