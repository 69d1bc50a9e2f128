/* A string that is a TensorProto, as tf.io.serialize_tensor and tf.make_tensor_proto write them.
 *
 * The items lie end to end in tensor_content, or else in a repeated field that depends on their
 * type. That field may stop early: its last item then fills the rest, or zeros do if it has none.
 */
#include <inttypes.h>

#include "records/encodings/encoding.h"
#include "records/payloads/protobuf.h"

/* Field numbers in TensorProto, in its shape, and in a side of that. */
enum {
    DTYPE = 1,
    SHAPE = 2,
    CONTENT = 4,
    FLOAT_VAL = 5,
    DOUBLE_VAL = 6,
    INT_VAL = 7,
    STRING_VAL = 8,
    INT64_VAL = 10,
    BOOL_VAL = 11,
    HALF_VAL = 13,
    UINT32_VAL = 16,
    UINT64_VAL = 17,
};
enum { SHAPE_SIDE = 2, SHAPE_UNKNOWN_RANK = 3, SIDE_SIZE = 1 };

enum { MOST_SIDES = 64, MOST_SIDES_SHOWN = 8 }; /* NumPy has no more than the first. */

typedef struct {
    const char *name;
    uint32_t field; /* 0 for a type that no Feature has. */
    rf_wire_type wire_type;
} data_type;

/* By their numbers in TensorFlow's DataType. */
static const data_type DATA_TYPES[] = {
    [1] = {"float32", FLOAT_VAL, RF_WIRE_32_BITS},
    [2] = {"float64", DOUBLE_VAL, RF_WIRE_64_BITS},
    [3] = {"int32", INT_VAL, RF_WIRE_VARINT},
    [4] = {"uint8", INT_VAL, RF_WIRE_VARINT},
    [5] = {"int16", INT_VAL, RF_WIRE_VARINT},
    [6] = {"int8", INT_VAL, RF_WIRE_VARINT},
    [7] = {"bytes", STRING_VAL, RF_WIRE_DELIMITED},
    [8] = {.name = "complex64"},
    [9] = {"int64", INT64_VAL, RF_WIRE_VARINT},
    [10] = {"bool", BOOL_VAL, RF_WIRE_VARINT},
    [14] = {.name = "bfloat16"},
    [17] = {"uint16", INT_VAL, RF_WIRE_VARINT},
    [18] = {.name = "complex128"},
    [19] = {"float16", HALF_VAL, RF_WIRE_VARINT},
    [22] = {"uint32", UINT32_VAL, RF_WIRE_VARINT},
    [23] = {"uint64", UINT64_VAL, RF_WIRE_VARINT},
};

typedef struct {
    rf_wire wire;
    rf_message fields, content;
    uint64_t type_number;
    bool has_unknown_shape;
    size_t rank;
    int64_t sides[MOST_SIDES];

    /* Set once the above is known to fit the form. */
    const data_type *type;
    size_t count;
} tensor_proto;

/* Both stop at SIZE_MAX. */
static size_t product(size_t a, size_t b) {
    return __builtin_mul_overflow(a, b, &a) ? SIZE_MAX : a;
}

static size_t sum(size_t a, size_t b) {
    return __builtin_add_overflow(a, b, &a) ? SIZE_MAX : a;
}

static uint64_t varint_of(rf_wire_field field) {
    uint64_t value;
    rf_read_varint(&field.body, &value);
    return value;
}

static void read_side(tensor_proto *tensor, rf_message side) {
    int64_t size = 0;
    for (rf_wire_field field; rf_next_field(&tensor->wire, &side, &field);)
        if (field.tag == RF_TAG(SIDE_SIZE, RF_WIRE_VARINT))
            size = (int64_t)varint_of(field);
    tensor->has_unknown_shape |= size < 0;
    if (tensor->rank < MOST_SIDES)
        tensor->sides[tensor->rank] = size;
    tensor->rank++;
}

static void read_shape(tensor_proto *tensor, rf_message shape) {
    for (rf_wire_field field; rf_next_field(&tensor->wire, &shape, &field);)
        if (field.tag == RF_TAG(SHAPE_SIDE, RF_WIRE_DELIMITED))
            read_side(tensor, field.body);
        else if (field.tag == RF_TAG(SHAPE_UNKNOWN_RANK, RF_WIRE_VARINT))
            tensor->has_unknown_shape |= varint_of(field) != 0;
}

static rf_status fail_malformed(rf_error *error) {
    return rf_fail(error, RF_BAD_SCHEMA, "is not a tensor as tf.io.serialize_tensor writes them");
}

static rf_status read_header(tensor_proto *tensor, rf_bytes string, uint32_t max_nesting,
                             rf_error *error) {
    tensor->wire = (rf_wire){max_nesting, RF_WIRE_SOUND};
    tensor->fields = (rf_message){string.data, string.data + string.size};
    tensor->content = (rf_message){0};
    tensor->type_number = tensor->rank = tensor->has_unknown_shape = 0;
    rf_message rest = tensor->fields;
    for (rf_wire_field field; rf_next_field(&tensor->wire, &rest, &field);)
        if (field.tag == RF_TAG(DTYPE, RF_WIRE_VARINT))
            tensor->type_number = varint_of(field);
        else if (field.tag == RF_TAG(SHAPE, RF_WIRE_DELIMITED))
            read_shape(tensor, field.body);
        else if (field.tag == RF_TAG(CONTENT, RF_WIRE_DELIMITED))
            tensor->content = field.body;
    if (tensor->wire.state == RF_WIRE_TOO_DEEP)
        return rf_fail(error, RF_OVER_CAP, "is nested deeper than max_nesting=%u", max_nesting);
    return tensor->wire.state == RF_WIRE_SOUND && tensor->type_number ? RF_OK
                                                                      : fail_malformed(error);
}

static rf_status require_type(tensor_proto *tensor, const char *wanted, rf_error *error) {
    uint64_t number = tensor->type_number;
    if (number >= sizeof DATA_TYPES / sizeof *DATA_TYPES || !DATA_TYPES[number].name)
        return rf_fail(error, RF_BAD_SCHEMA,
                       "is a tensor of TensorFlow's type %" PRIu64 ", which no Feature reads",
                       number);
    const data_type *type = tensor->type = &DATA_TYPES[number];
    if (!type->field)
        return rf_fail(error, RF_BAD_SCHEMA, "is a tensor of %s, which no Feature reads",
                       type->name);
    if (strcmp(type->name, wanted) != 0)
        return rf_fail(error, RF_BAD_SCHEMA, "is a tensor of %s, and the schema needs %s",
                       type->name, wanted);
    return RF_OK;
}

static void append_shape(const void *sides, size_t rank, rf_error *error) {
    rf_error_append(error, "(");
    for (size_t i = 0; i < RF_MIN(rank, MOST_SIDES_SHOWN); i++) {
        int64_t side = rf_load_u64((const uint8_t *)sides + i * sizeof side);
        if (side < 0)
            rf_error_append(error, "%sNone", i ? ", " : "");
        else
            rf_error_append(error, "%s%" PRId64, i ? ", " : "", side);
    }
    rf_error_append(error, "%s)", rank > MOST_SIDES_SHOWN ? ", ..." : rank == 1 ? "," : "");
}

/* Tensors are joined along the form's first side. So each has that side at any length, or lacks it
 * and is one step. */
static rf_status require_shape(tensor_proto *tensor, rf_bytes wanted, rf_error *error) {
    if (tensor->has_unknown_shape)
        return rf_fail(error, RF_BAD_SCHEMA, "is a tensor of unknown shape");
    size_t rank = wanted.size / sizeof(int64_t), step_rank = rank ? rank - 1 : 0;
    if ((tensor->rank == rank || tensor->rank == step_rank) && tensor->rank <= MOST_SIDES &&
        (!step_rank || memcmp(tensor->sides + tensor->rank - step_rank,
                              wanted.data + sizeof(int64_t), step_rank * sizeof(int64_t)) == 0)) {
        tensor->count = 1;
        for (size_t i = 0; i < tensor->rank; i++)
            tensor->count = product(tensor->count, tensor->sides[i]);
        return RF_OK;
    }
    rf_fail(error, RF_BAD_SCHEMA, "is a tensor of shape ");
    append_shape(tensor->sides, tensor->rank, error);
    rf_error_append(error, ", and the schema needs ");
    append_shape(wanted.data, rank, error);
    return RF_BAD_SCHEMA;
}

static rf_status fail_surplus(const tensor_proto *tensor, rf_error *error) {
    return rf_fail(error, RF_BAD_SCHEMA, "is a tensor with more than the %zu values of its shape",
                   tensor->count);
}

/* Adds `size` to the output. Returns where those bytes go, or NULL if they are only counted. */
static uint8_t *claim(rf_decoding *decoding, size_t size) {
    size_t start = decoding->size;
    decoding->size = sum(start, size);
    return size && decoding->size <= decoding->room ? decoding->into + start : NULL;
}

/* Repeats the first `unit` of the `size` bytes at `data` through the rest. */
static void repeat(uint8_t *data, size_t unit, size_t size) {
    for (size_t done = unit; done < size; done *= 2)
        memcpy(data + done, data, RF_MIN(done, size - done));
}

static bool take_number(rf_message *run, const data_type *type, size_t item_size,
                        uint64_t *number) {
    if (type->wire_type == RF_WIRE_VARINT) {
        bool is_whole = rf_read_varint(run, number);
        if (type->field == BOOL_VAL)
            *number = *number != 0;
        return is_whole;
    }
    if ((size_t)(run->end - run->at) < item_size)
        return false;
    memcpy(number, run->at, item_size);
    run->at += item_size;
    return true;
}

static rf_status decode_listed_numbers(rf_decoding *decoding, tensor_proto *tensor,
                                       rf_error *error) {
    const data_type *type = tensor->type;
    size_t item_size = decoding->form.item_size, given = 0;
    uint8_t *into = claim(decoding, product(tensor->count, item_size));
    uint64_t number = 0;
    for (rf_wire_field field; rf_next_field(&tensor->wire, &tensor->fields, &field);) {
        if (field.tag != RF_TAG(type->field, RF_WIRE_DELIMITED) &&
            field.tag != RF_TAG(type->field, type->wire_type))
            continue;
        for (; field.body.at != field.body.end; given++) {
            if (!take_number(&field.body, type, item_size, &number))
                return fail_malformed(error);
            if (given == tensor->count)
                return fail_surplus(tensor, error);
            if (into)
                memcpy(into + given * item_size, &number, item_size);
        }
    }
    if (into && given < tensor->count) {
        memcpy(into + given * item_size, &number, item_size);
        repeat(into + given * item_size, item_size, (tensor->count - given) * item_size);
    }
    return RF_OK;
}

static rf_status decode_content_numbers(rf_decoding *decoding, tensor_proto *tensor,
                                        rf_error *error) {
    rf_bytes content = rf_message_bytes(tensor->content);
    size_t size = product(tensor->count, decoding->form.item_size);
    if (content.size != size)
        return rf_fail(error, RF_BAD_SCHEMA,
                       "is a tensor with %zu bytes of content, and its own shape needs %s%zu",
                       content.size, size == SIZE_MAX ? "over " : "", size);
    uint8_t *into = claim(decoding, size);
    if (into)
        memcpy(into, content.data, size);
    return RF_OK;
}

static void add_strings(rf_decoding *decoding, rf_bytes string, size_t copies) {
    size_t unit = sizeof string.size + string.size, size = product(unit, copies);
    uint8_t *into = claim(decoding, size);
    decoding->string_count = sum(decoding->string_count, copies);
    if (!into)
        return;
    memcpy(into, &string.size, sizeof string.size);
    memcpy(into + sizeof string.size, string.data, string.size);
    repeat(into, unit, size);
}

static rf_status decode_listed_strings(rf_decoding *decoding, tensor_proto *tensor,
                                       rf_error *error) {
    rf_message string = {tensor->fields.at, tensor->fields.at};
    size_t given = 0;
    for (; rf_next_submessage(&tensor->wire, &tensor->fields, STRING_VAL, &string); given++) {
        if (given == tensor->count)
            return fail_surplus(tensor, error);
        add_strings(decoding, rf_message_bytes(string), 1);
    }
    add_strings(decoding, rf_message_bytes(string), tensor->count - given);
    return RF_OK;
}

/* The content has every string's size as a varint, and then all their bytes. */
static rf_status decode_content_strings(rf_decoding *decoding, tensor_proto *tensor,
                                        rf_error *error) {
    rf_message sizes = tensor->content, bytes = sizes;
    uint64_t size;
    for (size_t i = 0; i < tensor->count; i++)
        if (!rf_read_varint(&bytes, &size))
            return fail_malformed(error);
    for (sizes.end = bytes.at; rf_read_varint(&sizes, &size); bytes.at += size) {
        if (size > (uint64_t)(bytes.end - bytes.at))
            return fail_malformed(error);
        add_strings(decoding, (rf_bytes){bytes.at, size}, 1);
    }
    return bytes.at == bytes.end ? RF_OK : fail_malformed(error);
}

static rf_status decode(rf_decoding *decoding, rf_bytes string, rf_error *error) {
    tensor_proto tensor;
    RF_TRY(read_header(&tensor, string, decoding->max_nesting, error));
    RF_TRY(require_type(&tensor, decoding->form.dtype, error));
    RF_TRY(require_shape(&tensor, decoding->form.sides, error));
    bool has_content = tensor.content.at != tensor.content.end;
    if (decoding->form.item_size)
        return has_content ? decode_content_numbers(decoding, &tensor, error)
                           : decode_listed_numbers(decoding, &tensor, error);
    return has_content ? decode_content_strings(decoding, &tensor, error)
                       : decode_listed_strings(decoding, &tensor, error);
}

const rf_encoding rf_tensor_encoding = {"tensor", decode, .states_size = true};
