/* Checks maps that come from outside, since cutting a step trusts its map. */
#pragma once

#include "records/episodes/episode_map.h"

/* Whether every cut would stay within the map, and within a payload of the size that it states.
 * That size may be `record_size` at most. */
bool rf_map_is_sound(const rf_mapped_episode *mapped, size_t track_count, uint64_t record_size);
