#include "records/containers/tar_entry.h"

/* Where a header's fields lie, and their widths. */
enum {
    NAME_BYTES = 100,
    SIZE_OFFSET = 124,
    SIZE_BYTES = 12,
    CHECKSUM_OFFSET = 148,
    CHECKSUM_BYTES = 8,
    TYPE_OFFSET = 156,
    PREFIX_OFFSET = 345,
    PREFIX_BYTES = 155,
    SPARSE_MAP_GOES_ON = 482,      /* In the header of a GNU sparse file. */
    SPARSE_BLOCK_GOES_ON = 504,    /* In each further block of its map. */
    MOST_HEADER_BYTES = 256 << 10, /* Of one entry. Extended attributes make the largest. */
};

/* Any larger size is read as this, which no file reaches and no sum overflows with. */
#define HUGE_SIZE (UINT64_C(1) << 62)

/* What the extending headers say of the entry that follows them. */
typedef struct {
    rf_bytes name;
    uint64_t size;
    bool has_size, is_sparse;
} overrides;

static rf_bytes text_of(const uint8_t *field, size_t width) {
    return (rf_bytes){field, strnlen((const char *)field, width)};
}

static bool is_text(rf_bytes bytes, const char *text) {
    return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static bool read_octal(const uint8_t *field, size_t width, uint64_t *value) {
    size_t at = 0;
    while (at < width && field[at] == ' ')
        at++;
    for (*value = 0; at < width && field[at] >= '0' && field[at] <= '7'; at++)
        *value = *value * 8 + (field[at] - '0');
    return at == width || field[at] == ' ' || field[at] == 0;
}

/* GNU tar writes a size of 8 GiB or more in base 256, after a byte of 0x80. */
static bool read_size(const uint8_t *header, uint64_t *size) {
    const uint8_t *field = header + SIZE_OFFSET;
    if (field[0] != 0x80)
        return read_octal(field, SIZE_BYTES, size);
    *size = 0;
    for (size_t at = 1; at < SIZE_BYTES; at++)
        *size = *size < HUGE_SIZE >> 8 ? *size << 8 | field[at] : HUGE_SIZE;
    return true;
}

static bool has_magic(const uint8_t *header) {
    return memcmp(header + RF_TAR_MAGIC_OFFSET, RF_TAR_MAGIC, sizeof RF_TAR_MAGIC - 1) == 0;
}

/* Adds four bytes at a time in the 16-bit lanes of a word. A lane reaches at most 128 * 255. */
static uint32_t sum_of_block(const uint8_t *block) {
    const uint64_t EVEN_BYTES = UINT64_C(0x00FF00FF00FF00FF);
    uint64_t lanes = 0;
    for (size_t at = 0; at < RF_TAR_BLOCK; at += 8) {
        uint64_t word = rf_load_u64(block + at);
        lanes += (word & EVEN_BYTES) + (word >> 8 & EVEN_BYTES);
    }
    return (lanes & 0xFFFF) + (lanes >> 16 & 0xFFFF) + (lanes >> 32 & 0xFFFF) + (lanes >> 48);
}

static bool checksum_matches(const uint8_t *header) {
    uint64_t stored;
    if (!read_octal(header + CHECKSUM_OFFSET, CHECKSUM_BYTES, &stored))
        return false;
    uint64_t sum = sum_of_block(header);
    for (size_t at = CHECKSUM_OFFSET; at < CHECKSUM_OFFSET + CHECKSUM_BYTES; at++)
        sum = sum - header[at] + ' ';
    return sum == stored;
}

bool rf_tar_begins(rf_bytes bytes) {
    return bytes.size >= RF_TAR_BLOCK && has_magic(bytes.data) && checksum_matches(bytes.data);
}

bool rf_tar_resembles_header(rf_bytes bytes) {
    uint64_t size, checksum;
    return bytes.size >= RF_TAR_BLOCK &&
           (has_magic(bytes.data) ||
            (bytes.data[SIZE_OFFSET] == '0' && read_size(bytes.data, &size) &&
             read_octal(bytes.data + CHECKSUM_OFFSET, CHECKSUM_BYTES, &checksum) && checksum));
}

/* Takes the digits that `text` begins with. False if there are none. */
static bool take_decimal(rf_bytes *text, uint64_t *value) {
    size_t at = 0;
    for (*value = 0; at < text->size && text->data[at] >= '0' && text->data[at] <= '9'; at++)
        *value = *value < HUGE_SIZE / 10 ? *value * 10 + (text->data[at] - '0') : HUGE_SIZE;
    *text = (rf_bytes){text->data + at, text->size - at};
    return at;
}

static bool apply_pax_record(rf_bytes keyword, rf_bytes value, overrides *given) {
    static const char SPARSE[] = "GNU.sparse.";
    if (keyword.size >= sizeof SPARSE && memcmp(keyword.data, SPARSE, sizeof SPARSE - 1) == 0)
        given->is_sparse = true;
    if (is_text(keyword, "GNU.sparse.name") ||
        (is_text(keyword, "path") && !(given->is_sparse && given->name.size)))
        given->name = value;
    if (!is_text(keyword, "size"))
        return true;
    return given->has_size = take_decimal(&value, &given->size) && !value.size;
}

/* Each record is "LENGTH KEYWORD=VALUE\n", and its length counts all of that. */
static bool read_pax_records(rf_bytes records, overrides *given) {
    while (records.size) {
        rf_bytes rest = records;
        uint64_t length;
        if (!take_decimal(&rest, &length) || length > records.size ||
            length < records.size - rest.size + sizeof " =\n" - 1)
            return false;
        const uint8_t *keyword = rest.data + 1, *newline = records.data + length - 1;
        const uint8_t *equals = memchr(keyword, '=', newline - keyword);
        if (*rest.data != ' ' || *newline != '\n' || !equals ||
            !apply_pax_record((rf_bytes){keyword, equals - keyword},
                              (rf_bytes){equals + 1, newline - equals - 1}, given))
            return false;
        records = (rf_bytes){newline + 1, records.size - length};
    }
    return true;
}

static bool read_long_name(rf_bytes data, overrides *given) {
    given->name = text_of(data.data, data.size);
    return given->name.size && given->name.size + 1 >= data.size;
}

/* A name whose first part is like "__meta__". */
static bool is_metadata(rf_bytes name) {
    if (name.size < 4 || memcmp(name.data, "__", 2) != 0)
        return false;
    const uint8_t *slash = memchr(name.data, '/', name.size);
    size_t size = slash ? (size_t)(slash - name.data) : name.size;
    return size >= 4 && memcmp(name.data + size - 2, "__", 2) == 0;
}

/* The key ends at the first dot after the last slash. `stored` is the end of the name, as it lies
 * in the archive, and has all that follows that slash. */
static void split_name(rf_tar_entry *entry, rf_bytes stored) {
    const uint8_t *end = stored.data + stored.size, *slash = memrchr(stored.data, '/', stored.size);
    const uint8_t *base = slash ? slash + 1 : stored.data, *dot = memchr(base, '.', end - base);
    entry->key = entry->extension = (rf_bytes){stored.data, 0};
    if (!entry->is_file || !dot || dot == base || is_metadata(entry->name))
        return;
    entry->key = (rf_bytes){entry->name.data, entry->name.size - (end - dot)};
    entry->extension = (rf_bytes){dot + 1, end - dot - 1};
}

static void take_name(const uint8_t *header, rf_bytes given, rf_tar_entry *entry) {
    rf_bytes stored = entry->name = given.size ? given : text_of(header, NAME_BYTES);
    /* GNU's magic ends in a space, and its headers have other fields where the prefix is. */
    bool has_prefix = header[PREFIX_OFFSET] && header[RF_TAR_MAGIC_OFFSET + 5] == 0;
    if (!given.size && has_prefix) {
        rf_bytes prefix = text_of(header + PREFIX_OFFSET, PREFIX_BYTES);
        memcpy(entry->joined, prefix.data, prefix.size);
        entry->joined[prefix.size] = '/';
        memcpy(entry->joined + prefix.size + 1, stored.data, stored.size);
        entry->name = (rf_bytes){entry->joined, prefix.size + 1 + stored.size};
    }
    entry->name_may_be_cut =
        !given.size && (stored.size >= NAME_BYTES - 1 || memchr(stored.data, '?', stored.size));
    split_name(entry, stored);
}

void rf_tar_parse_damaged(const uint8_t *block, rf_tar_entry *entry) {
    entry->header_size = RF_TAR_BLOCK;
    entry->is_file = true;
    if (!read_size(block, &entry->size))
        entry->size = 0;
    take_name(block, (rf_bytes){0}, entry);
}

static rf_tar_verdict refuse(rf_tar_entry *entry, size_t at, const char *fault) {
    entry->header_size = at;
    entry->fault = fault;
    return RF_TAR_BAD;
}

/* Extends the entry's headers to `end`, from the block at `at`. */
static rf_tar_verdict extend(rf_bytes bytes, size_t at, uint64_t end, rf_tar_entry *entry) {
    if (end > MOST_HEADER_BYTES)
        return refuse(entry, at, "a member's extended headers take more than 256 KiB");
    entry->header_size = end;
    return end <= bytes.size ? RF_TAR_SOUND : RF_TAR_SHORT;
}

/* Completes the entry from its own header, the last that `header_size` counts. */
static rf_tar_verdict finish(rf_bytes bytes, const overrides *given, rf_tar_entry *entry) {
    size_t at = entry->header_size - RF_TAR_BLOCK;
    const uint8_t *header = bytes.data + at;
    uint8_t type = header[TYPE_OFFSET];
    if (given->name.size > RF_TAR_LONGEST_NAME)
        return refuse(entry, at, "a member's name has more than 4096 bytes");
    if (given->name.size && memchr(given->name.data, 0, given->name.size))
        return refuse(entry, at, "a member's name holds a zero byte");
    if (given->has_size)
        entry->size = given->size;
    if (type >= '1' && type <= '6') /* Links, devices, folders and pipes have no data. */
        entry->size = 0;
    entry->is_file = type == '0' || type == 0 || type == '7' || type == 'S';
    entry->is_sparse = given->is_sparse || type == 'S';
    take_name(header, given->name, entry);
    for (bool more = type == 'S' && header[SPARSE_MAP_GOES_ON]; more;) {
        rf_tar_verdict verdict = extend(bytes, at, entry->header_size + RF_TAR_BLOCK, entry);
        if (verdict != RF_TAR_SOUND)
            return verdict;
        more = bytes.data[entry->header_size - RF_TAR_BLOCK + SPARSE_BLOCK_GOES_ON];
    }
    return RF_TAR_SOUND;
}

rf_tar_verdict rf_tar_parse(rf_bytes bytes, rf_tar_entry *entry) {
    overrides given = {0};
    entry->header_size = RF_TAR_BLOCK;
    if (bytes.size < RF_TAR_BLOCK)
        return RF_TAR_SHORT;
    for (;;) {
        size_t at = entry->header_size - RF_TAR_BLOCK;
        const uint8_t *header = bytes.data + at;
        if (!has_magic(header))
            return refuse(entry, at, "expected a tar header, and found other bytes");
        if (!checksum_matches(header))
            return refuse(entry, at, "a tar header does not match its checksum");
        if (!read_size(header, &entry->size))
            return refuse(entry, at, "the size in a tar header is not a number");
        uint8_t type = header[TYPE_OFFSET];
        bool is_pax = type == 'x' || type == 'X';
        if (!is_pax && type != 'L' && type != 'K') /* GNU's long name, and long link target. */
            return finish(bytes, &given, entry);

        rf_tar_verdict verdict = extend(bytes, at, rf_tar_entry_size(entry) + RF_TAR_BLOCK, entry);
        if (verdict != RF_TAR_SOUND)
            return verdict;
        rf_bytes data = {header + RF_TAR_BLOCK, entry->size};
        if (is_pax ? !read_pax_records(data, &given) : type == 'L' && !read_long_name(data, &given))
            return refuse(entry, at, "a member's extended header is malformed");
    }
}
