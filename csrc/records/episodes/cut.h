/* Cuts one step from an episode, as a small Example with just the values at the tracks' offsets.
 * From there on a step is an ordinary record. Only its own bytes are read, straight into place. */
#pragma once

#include "records/episodes/episode_map.h"
#include "records/io/file.h"

/* A step of a sound episode. */
typedef struct {
    const rf_tracks *tracks;
    const rf_episode_map *map;
    size_t steps, step;
} rf_cut;

/* The order of windows derives from this, so saved loader state depends on it. */
size_t rf_cut_size(const rf_cut *cut);

/* `read` is given offsets in the episode's payload, which follow from the map alone. */
rf_status rf_cut_write(const rf_cut *cut, rf_fetch read, void *context, uint8_t *into,
                       rf_error *error);
