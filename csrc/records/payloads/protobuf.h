/* Protobuf's wire format: just enough to walk a message's fields. */
#pragma once

#include <stdbool.h>

#include "core/bytes.h"

typedef enum {
    RF_WIRE_VARINT,
    RF_WIRE_64_BITS,
    RF_WIRE_DELIMITED,
    RF_WIRE_GROUP_START,
    RF_WIRE_GROUP_END,
    RF_WIRE_32_BITS,
} rf_wire_type;

#define RF_TAG(number, type) ((number) << 3 | (type))

/* What is left of a message. */
typedef struct {
    const uint8_t *at, *end;
} rf_message;

typedef struct {
    uint32_t tag;
    rf_message body; /* Without a length prefix. For a varint, its encoded bytes. */
} rf_wire_field;

/* Shared by all the levels of one walk. The first fault stops it. */
typedef struct {
    uint32_t max_nesting;
    enum { RF_WIRE_SOUND, RF_WIRE_MALFORMED, RF_WIRE_TOO_DEEP } state;
} rf_wire;

static inline rf_bytes rf_message_bytes(rf_message message) {
    return (rf_bytes){message.at, (size_t)(message.end - message.at)};
}

/* Advances past one varint. False if it runs past `message->end`, or past ten bytes. */
static inline bool rf_read_varint(rf_message *message, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && message->at < message->end; shift += 7) {
        uint8_t byte = *message->at++;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Advances past a delimited field, whose one byte of tag the caller has seen. False, with nothing
 * changed, if its length takes more than two bytes or is too great. */
__attribute__((always_inline)) static inline bool rf_take_short_field(rf_message *message,
                                                                      rf_message *body) {
    const uint8_t *at = message->at + 2;
    if (message->end - message->at < 2)
        return false;
    size_t size = at[-1];
    if (size >= 0x80) {
        if (at == message->end || *at >= 0x80)
            return false;
        size = (size & 0x7F) | *at++ << 7;
    }
    if (size > (size_t)(message->end - at))
        return false;
    *body = (rf_message){at, at + size};
    message->at = at + size;
    return true;
}

/* As rf_take_short_field, and false too unless the next field has this number. */
__attribute__((always_inline)) static inline bool
rf_take_short_submessage(rf_message *message, uint32_t number, rf_message *body) {
    return message->at != message->end && *message->at == RF_TAG(number, RF_WIRE_DELIMITED) &&
           rf_take_short_field(message, body);
}

bool rf_next_field_of_any_kind(rf_wire *wire, rf_message *message, rf_wire_field *field);

/* False at the end of the message, or at a fault, which is left in `wire`. */
__attribute__((always_inline)) static inline bool rf_next_field(rf_wire *wire, rf_message *message,
                                                                rf_wire_field *field) {
    const uint8_t *at = message->at;
    if (at == message->end)
        return false;
    /* Nearly every field of an Example is delimited, with a short tag and length. */
    if ((at[0] & 0x87) == RF_WIRE_DELIMITED && at[0] >= 8 &&
        rf_take_short_field(message, &field->body)) {
        field->tag = at[0];
        return true;
    }
    /* Through copies, so that the caller's variables can stay in registers. */
    rf_message rest = *message;
    rf_wire_field found = {0};
    bool more = rf_next_field_of_any_kind(wire, &rest, &found);
    *message = rest;
    *field = found;
    return more;
}

/* Skips to the next delimited field with this number. */
__attribute__((always_inline)) static inline bool
rf_next_submessage(rf_wire *wire, rf_message *message, uint32_t number, rf_message *body) {
    rf_wire_field field;
    while (rf_next_field(wire, message, &field))
        if (field.tag == RF_TAG(number, RF_WIRE_DELIMITED)) {
            *body = field.body;
            return true;
        }
    return false;
}
