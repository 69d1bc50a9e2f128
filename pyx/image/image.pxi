# Images: decoding and compiled transform plans.

# The strings that a step may have as arguments.
cdef dict ENUM_VALUES = {
    "nearest": img.RF_NEAREST,
    "bilinear": img.RF_BILINEAR,
    "bicubic": img.RF_BICUBIC,
    "lanczos": img.RF_LANCZOS,
    "nearest_before": img.RF_NEAREST_BEFORE,
    "bilinear_aliased": img.RF_BILINEAR_ALIASED,
    "bicubic_aliased": img.RF_BICUBIC_ALIASED,
    "lanczos_aliased": img.RF_LANCZOS_ALIASED,
    "area": img.RF_AREA,
    "bicubic_or_area": img.RF_BICUBIC_OR_AREA,
    "constant": img.RF_PAD_CONSTANT,
    "edge": img.RF_PAD_EDGE,
    "reflect": img.RF_PAD_REFLECT,
    "symmetric": img.RF_PAD_SYMMETRIC,
}
# Each type of float, and NumPy's type for it. NumPy lacks bfloat16, so int16 carries its bits.
cdef dict FLOAT_TYPES = {
    "float32": (img.RF_FLOAT32, "float32"),
    "float16": (img.RF_FLOAT16, "float16"),
    "bfloat16": (img.RF_BFLOAT16, "int16"),
}
cdef dict JPEG_DECODERS = {
    img.RF_JPEG_FASTEST: "fastest",
    img.RF_JPEG_LIBJPEG: "libjpeg",
    img.RF_JPEG_OWN: "own",
}


def choose_jpeg_decoder(str name):
    """For tests. Returns the last choice. With "own", what ours gives up on is an error."""
    [choice] = [choice for choice, known in JPEG_DECODERS.items() if known == name]
    return JPEG_DECODERS[img.rf_jpeg_choose(choice)]


cdef int init_step(img.rf_step *out, step) except -1:
    cdef img.rf_arg args[img.RF_MAX_PARAMS]
    cdef core.rf_error error
    if len(step.args) > img.RF_MAX_PARAMS:
        raise ValueError(f"the step {step.kind!r} has too many arguments")
    names = [name.encode() for name, _ in step.args]  # Keeps the bytes alive for C.
    for i, (name, value) in enumerate(step.args):
        args[i].name = <bytes>names[i]
        if isinstance(value, bytes):
            args[i].count, args[i].bytes = 1, borrow(value)
            continue
        if isinstance(value, str):
            value = ENUM_VALUES[value]
        values = value if isinstance(value, tuple) else (value,)
        if len(values) > img.RF_MAX_ARG_VALUES:
            raise ValueError(f"{name!r} of the step {step.kind!r} has too many values")
        args[i].count = len(values)
        for j in range(len(values)):
            args[i].values[j] = values[j]
    kind = step.kind.encode()
    check(img.rf_step_init(out, kind, args, len(names), len(step.children), &error), &error)
    for i, child in enumerate(step.children):
        init_step(&out.children.items[i], child)
    return 0


cdef class Renderer:
    """A decoder and its scratch memory, for one image outside any loader."""

    cdef img.rf_decoder *decoder
    cdef core.rf_arena scratch

    def __cinit__(self):
        self.decoder = img.rf_decoder_new()
        if not self.decoder:
            raise MemoryError

    def __dealloc__(self):
        img.rf_decoder_free(self.decoder)
        core.rf_arena_release(&self.scratch)


# A renderer that has run has its Huffman tables built and its pages mapped, so a few are kept.
cdef list idle_renderers = []
cdef enum:
    MAX_IDLE_RENDERERS = 4
    MAX_PIXELS_TO_KEEP = 1 << 19  # A larger image may leave much scratch memory, and gains little.


cdef Renderer take_renderer():
    try:  # Another thread could empty the list between a look and a `pop`.
        return idle_renderers.pop()
    except IndexError:
        return Renderer()


cdef int keep_renderer(Renderer renderer, int64_t pixels) except -1:
    if pixels <= MAX_PIXELS_TO_KEEP and len(idle_renderers) < MAX_IDLE_RENDERERS:
        core.rf_arena_reset(&renderer.scratch)
        idle_renderers.append(renderer)
    return 0


cdef const img.rf_raw_shape *raw_shape_of(shape, img.rf_raw_shape *room) except? NULL:
    """NULL for None, which is an image that cannot be raw pixels."""
    if shape is None:
        return NULL
    room.height, room.width, room.channels = shape
    return room


cdef int set_stored_rules(img.rf_stored_rules *out, rules, bint unscaled) except -1:
    out.fills = <img.rf_stored_fill *>zeroed(len(rules.fills), sizeof(img.rf_stored_fill))
    out.fill_count = len(rules.fills)
    for i, (values, is_share) in enumerate(rules.fills):
        out.fills[i].values, out.fills[i].is_share = values, is_share
    out.channels, out.needs_eight_bits = rules.channels, rules.needs_eight_bits
    out.unscaled = unscaled
    return 0


cdef class Plan:
    """What is done to every image. Immutable. `recfeed._transforms.plan.compile_plan` makes one."""

    cdef img.rf_plan *handle
    cdef tuple steps  # C borrows their arguments of bytes.
    cdef readonly int channels
    cdef readonly str dtype
    cdef readonly str layout
    cdef readonly object fixed_size
    cdef readonly tuple views
    cdef readonly object mixing
    cdef readonly bint strict
    cdef readonly bint stored

    def __cinit__(self, steps, *, decode_gray, channel_order, layout, normalization, float_type,
                  exif_orientation, max_pixels, max_scans, strict=True, stored_rules=None,
                  unscaled=False, views=(), mixing=None):
        cdef img.rf_plan *plan = <img.rf_plan *>zeroed(1, sizeof(img.rf_plan))
        self.handle, self.steps = plan, tuple(steps)
        cdef core.rf_error error
        check(img.rf_step_list_init(&plan.steps, len(steps), &error), &error)
        for i, step in enumerate(steps):
            init_step(&plan.steps.items[i], step)
        plan.decode_gray = decode_gray
        plan.exif_orientation = exif_orientation
        plan.max_pixels = max_pixels
        plan.max_scans = max_scans
        self.strict, self.stored = strict, stored_rules is not None
        plan.lenient, plan.stored = not self.strict, self.stored
        if self.stored:
            set_stored_rules(&plan.stored_rules, stored_rules, unscaled)
        plan.format.planar = layout == "NCHW"
        plan.format.floats = normalization is not None
        plan.format.channels.count = len(channel_order)
        for i in range(plan.format.channels.count):
            plan.format.channels.order[i] = channel_order[i]
            if plan.format.floats:
                plan.format.mean[i], plan.format.std[i] = normalization[i]

        cdef img.rf_size size = img.rf_plan_fixed_size(plan)
        self.channels = plan.format.channels.count
        plan.format.float_type, float_dtype = FLOAT_TYPES[float_type]
        self.dtype = float_dtype if plan.format.floats else "uint8"
        self.views, self.mixing = tuple(views), mixing
        self.layout = layout
        self.fixed_size = (size.height, size.width) if size.width else None

    def __dealloc__(self):
        if self.handle:
            img.rf_step_list_free(&self.handle.steps)
            free(self.handle.stored_rules.fills)
        free(self.handle)

    cpdef tuple channels_and_dtype(self, int channels, int bits):
        """Of the output, for an image that stores `channels` values of `bits` in each pixel."""
        if not self.stored:
            return self.channels, self.dtype
        return channels, "uint16" if bits == 16 and not self.handle.format.floats else self.dtype

    def output_size(self, stored):
        """The height and width that this plan gives an image that is stored as `stored` says."""
        cdef Renderer renderer = take_renderer()
        cdef core.rf_error error
        cdef img.rf_size size
        check(img.rf_plan_output_size(self.handle, img.rf_size(stored.width, stored.height),
                                      stored.transposed, &renderer.scratch, &size, &error), &error)
        keep_renderer(renderer, 0)
        return size.height, size.width

    def render(self, const uint8_t[::1] data not None, uint64_t key, shape=None, *, bint raw=False):
        """Decodes and transforms one image. `key` fixes every random draw.

        With `shape`, `data` may be raw pixels. With `raw` too, it is known to be.
        """
        cdef Renderer renderer = take_renderer()
        cdef core.rf_bytes encoded
        cdef core.rf_status status
        cdef core.rf_error error
        cdef img.rf_size size
        encoded.size = data.shape[0]
        encoded.data = &data[0] if encoded.size else NULL
        cdef img.rf_raw_shape room = img.rf_raw_shape(0, 0, 0)
        cdef const img.rf_raw_shape *stated = raw_shape_of(shape, &room)
        with nogil:
            if raw:
                status = img.rf_render_begin_raw(renderer.decoder, self.handle, encoded, room, key,
                                                 &renderer.scratch, &size, &error)
            else:
                status = img.rf_render_begin_either(renderer.decoder, self.handle, encoded, stated,
                                                    key, &renderer.scratch, &size, &error)
        check(status, &error)

        cdef img.rf_pixel_type own = img.rf_render_pixel_type(renderer.decoder)
        channels, dtype = self.channels_and_dtype(own.channels, own.bits)
        if self.handle.format.planar:
            pixels = np.empty((channels, size.height, size.width), dtype)
        else:
            pixels = np.empty((size.height, size.width, channels), dtype)
        cdef uint8_t[::1] output = pixels.reshape(-1).view(np.uint8)
        cdef uint8_t *first = &output[0]
        with nogil:
            status = img.rf_render_finish(renderer.decoder, first, &error)
        check(status, &error)
        keep_renderer(renderer, <int64_t>size.width * size.height)
        return pixels

    def check(self, bytes data not None, shape=None):
        """Decodes all of an image. Returns any sign of damage that did not stop it, in words."""
        cdef Renderer renderer = take_renderer()
        cdef core.rf_status status
        cdef core.rf_error error
        cdef img.rf_size size
        cdef const char *suspicion = NULL
        cdef core.rf_bytes encoded = borrow(data)
        cdef img.rf_raw_shape room
        cdef const img.rf_raw_shape *stated = raw_shape_of(shape, &room)
        with nogil:
            status = img.rf_render_begin_either(renderer.decoder, self.handle, encoded, stated, 0,
                                                &renderer.scratch, &size, &error)
            if status == core.RF_OK:
                status = img.rf_render_check(renderer.decoder, &suspicion, &error)
        check(status, &error)
        size = img.rf_render_describe(renderer.decoder).size
        keep_renderer(renderer, <int64_t>size.width * size.height)
        return suspicion.decode("ascii") if suspicion else None


def measure_image(Plan plan not None, bytes encoded not None, shape=None):
    """The height and width that `plan` gives an image, and the fields of its `StoredImage`."""
    cdef Renderer renderer = take_renderer()
    cdef core.rf_error error
    cdef img.rf_size size
    cdef img.rf_raw_shape room
    check(img.rf_render_begin_either(renderer.decoder, plan.handle, borrow(encoded),
                                     raw_shape_of(shape, &room), 0, &renderer.scratch, &size,
                                     &error), &error)
    header = describe_header(renderer)
    keep_renderer(renderer, 0)
    return (size.height, size.width), header


def read_image_header(bytes encoded not None, shape=None):
    """The fields of a `StoredImage`. No cap applies."""
    cdef Renderer renderer = take_renderer()
    cdef core.rf_error error
    cdef img.rf_raw_shape room
    check(img.rf_read_image_header(renderer.decoder, borrow(encoded), raw_shape_of(shape, &room),
                                   &renderer.scratch, &error), &error)
    header = describe_header(renderer)
    keep_renderer(renderer, 0)
    return header


cdef tuple describe_header(Renderer renderer):
    cdef img.rf_stored_image stored = img.rf_render_describe(renderer.decoder)
    return (stored.format.decode("ascii"), stored.size.width, stored.size.height, stored.channels,
            stored.transposed, stored.type.channels, stored.type.bits)


def can_follow(a, b):
    """Whether two images, each with a `width` and a `height`, are alike enough for `follows=`."""
    return img.rf_can_follow(img.rf_size(a.width, a.height), img.rf_size(b.width, b.height))
