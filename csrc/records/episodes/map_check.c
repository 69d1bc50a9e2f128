#include "records/episodes/map_check.h"

static bool pieces_fit(const uint32_t *ends, uint64_t count, uint32_t payload_size) {
    for (uint64_t i = 0; i < count; i++)
        if (ends[2 * i] > ends[2 * i + 1] || ends[2 * i + 1] > payload_size)
            return false;
    return true;
}

static bool spans_fit(const rf_mapped_episode *mapped, const rf_spans *spans) {
    uint32_t payload_size = mapped->map->payload_size;
    uint64_t steps = spans->per_episode ? 1 : mapped->steps;
    uint32_t least = spans->form == RF_SPAN_FEATURE; /* Its tag is overwritten. */
    if (spans->form > RF_SPAN_PIECES)
        return false;
    if (!spans->table)
        return spans->form != RF_SPAN_PIECES && spans->size >= least &&
               spans->start + steps * spans->size <= payload_size;
    uint64_t table_end = spans->table + steps + 1;
    if (spans->per_episode || table_end > mapped->words)
        return false;
    const uint32_t *bounds = (const uint32_t *)mapped->map + spans->table;
    for (size_t step = 0; step < steps; step++)
        if ((uint64_t)bounds[step] + least > bounds[step + 1])
            return false;
    uint64_t last = bounds[steps];
    if (spans->form != RF_SPAN_PIECES)
        return last <= payload_size;
    return table_end + 2 * last <= mapped->words &&
           pieces_fit(bounds + steps + 1, last, payload_size);
}

bool rf_map_is_sound(const rf_mapped_episode *mapped, size_t track_count, uint64_t record_size) {
    const rf_episode_map *map = mapped->map;
    size_t size = mapped->words * sizeof(uint32_t);
    if (size <= sizeof *map)
        return false;
    if (map->status != RF_OK)
        return rf_is_bad_sample(map->status) && mapped->steps == 1 &&
               !((const char *)map)[size - 1];
    /* Every step takes a byte at least. */
    if (size < sizeof *map + track_count * sizeof(rf_spans) || mapped->steps > map->payload_size ||
        map->payload_size > record_size)
        return false;
    if (map->payload_start != RF_SCATTERED && map->payload_start > record_size - map->payload_size)
        return false;
    for (size_t track = 0; track < track_count; track++)
        if (!spans_fit(mapped, &map->tracks[track]))
            return false;
    return true;
}
