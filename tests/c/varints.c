/* Packed varints, by each kernel, against reading them one at a time. */
#include "records/payloads/varints.h"
#include "core/cpu.h"
#include "inputs.h"

/* Numbers of up to `longest` bytes. One of eleven is malformed, and the last may be cut. */
static void fill(uint8_t *bytes, size_t size, int shortest, int longest) {
    for (size_t at = 0; at < size;)
        for (int left = between(shortest, longest); left && at < size; left--, at++)
            bytes[at] = (bytes[at] & 0x7F) | (left > 1) << 7;
}

static void check(size_t size, size_t slack, int longest) {
    uint8_t *bytes = guarded(size + slack);
    fill(bytes, size, between(0, 3) ? 1 : longest, longest);
    size_t capacity = between(0, 1) ? size : (size_t)between(0, size), count = 0;
    uint64_t expected[size + 1];
    rf_message rest = {bytes, bytes + size};
    for (rf_message next = rest; count < capacity && rf_read_varint(&next, &expected[count]);
         count++)
        rest = next;
    if (rest.at == rest.end && between(0, 1))
        capacity = count;
    for (int vector = 0; vector < 2; vector++) {
        rf_cpu_allow(vector ? ~0u : 0);
        int64_t *found = guarded(capacity * sizeof *found);
        rf_message run = {bytes, bytes + size};
        REQUIRE(rf_decode_varints(&run, bytes + size + slack, found, capacity) == count);
        REQUIRE(run.at == rest.at && memcmp(found, expected, count * sizeof *found) == 0);
    }
    free_guarded();
}

int main(void) {
    for (size_t size = 0; size <= 140; size++)
        for (int longest = 1; longest <= 11; longest++)
            for (int trial = 0; trial < 8; trial++)
                check(size, trial < 3 ? 15 + trial : between(0, 64), longest);
    printf("varints: ok (%s)\n", rf_cpu_has(RF_CPU_AVX2) ? "AVX2" : "plain only");
}
