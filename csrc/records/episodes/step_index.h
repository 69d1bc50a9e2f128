/* The steps of a source's episodes, as the records of another source. */
#pragma once

#include "records/containers/reader.h"
#include "records/episodes/cut.h"

/* All that it points to is borrowed. */
struct rf_step_index {
    const rf_source *episodes;
    rf_tracks tracks;
    /* Steps are read where they lie, and no checksum covers them. Otherwise a reader fetches and
     * checks a whole episode, and keeps it for the steps that follow. */
    bool in_place;

    int64_t first_episode; /* Its position in `episodes`. */
    size_t episode_count;
    const int64_t *first_steps; /* Of each episode, and then the number of steps. */
    const int64_t *map_starts;  /* The word at which each episode's map begins. */
    const uint32_t *maps;
};

/* Reads, checks and maps `count` episodes of the reader's source. A bad one is no failure. */
rf_status rf_map_episodes(rf_reader *reader, const rf_tracks *tracks, int64_t first, size_t count,
                          rf_arena *scratch, rf_arena *memory, rf_mapped_episode *mapped,
                          rf_error *error);

/* rf_reader_fetch for a source of steps. The place is the episode's, with the step's position. */
rf_status rf_fetch_step(rf_reader *reader, int64_t position, rf_record *record, rf_error *error);

/* Makes an error at such a place name the episode as its record, and the step in its message. */
void rf_blame_step(const rf_step_index *index, rf_error *error);

/* Lists where each step's record would end if all were laid end to end, after a first 0. */
void rf_sum_step_sizes(const rf_step_index *index, uint64_t *ends);
