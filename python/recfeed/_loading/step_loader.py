"""Batches of the steps of episodes."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recfeed._base.log import logger
from recfeed._datasets import discovery, tfds_features
from recfeed._datasets.opening import AnySource, is_open, open_files
from recfeed._datasets.options import MAX_NESTING, MAX_RECORD_BYTES, OpenOptions
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import RecordSet
from recfeed._datasets.selection import Selection
from recfeed._datasets.step_set import StepSet
from recfeed._datasets.survey import Sizes, Survey
from recfeed._fields.image_feature import ImageFeature
from recfeed._fields.payloads import EXAMPLE
from recfeed._fields.recipe import Recipe
from recfeed._fields.rows import Rows
from recfeed._fields.schema_fields import AnyFeature, Schema, check_schema, find_first_images
from recfeed._fields.step_schema import Offsets, check_offsets, is_per_step, row_schema, tracks_of
from recfeed._loading.example_loader import ExampleBatch, ExampleMaker
from recfeed._loading.job import Job
from recfeed._loading.loader import Loader
from recfeed._loading.sampling import Sampling
from recfeed._loading.settings import SHUFFLE_WINDOW, Policy, Settings


@dataclass(frozen=True)
class StepMaker:
    """The `Maker` of a `StepLoader`. A row's record is an Example, which `examples` reads."""

    examples: ExampleMaker
    steps: StepSet
    schema: dict[str, AnyFeature]
    offsets: Offsets

    @property
    def sizes(self) -> Sizes:
        return self.examples.sizes

    def recipe(self, records: RecordSet) -> Recipe:
        return self.examples.recipe(records)

    def batch(self, values: list[Any], rows: Rows) -> ExampleBatch:
        batch = self.examples.batch(values, rows)
        batch.episodes, batch.steps, lengths = self.steps.places_of(rows.indices)
        batch.is_pad = {}
        for key, offsets in self._offset_arrays.items():
            wanted = batch.steps[:, None] + offsets
            batch.is_pad[key] = (wanted < 0) | (wanted >= lengths[:, None])
            if isinstance(feature := self.schema[key], ImageFeature) and feature.frames:
                count, _, *image = batch[key].shape
                batch[key] = batch[key].reshape(count, len(offsets), feature.frames, *image)
        return batch

    def kinds_of_rows(self, batch: ExampleBatch) -> NDArray[Any]:
        return batch.episodes

    def check_padding(self) -> None:
        self.examples.check_padding()

    @cached_property
    def _offset_arrays(self) -> dict[str, NDArray[np.int64]]:
        return {key: np.array(offsets, np.int64) for key, offsets in self.offsets.items()}


class StepLoader(Loader[ExampleBatch]):
    """Loads records that are episodes or videos, with one step in a row. An epoch has each once.

    Making the loader reads and checks every episode, unless `index_dir` has their steps already.
    Batches also have `episodes`, `steps` and `is_pad`. The other arguments are those of
    `ImageLoader`, and `indices` and `weights` count steps.

    Args:
        source: Whatever `recfeed.open` takes, or a dataset.
        batch_size: Rows in a batch.
        schema: Maps names to `Feature` or `ImageFeature`. Features under "steps/", feature lists
            and those in `offsets` have a value for each step, and are given with the shape of
            one. The others are repeated in every row of their episode. By default it is what a
            TFDS folder declares.
        offsets: Maps names to the steps that a row takes, counted from its own. One that would
            leave the episode is clamped, and is True in `batch.is_pad`.

    Attributes:
        schema: The schema in use.
    """

    __module__ = "recfeed"

    _gives_tensors = False  # NumPy has no bfloat16.

    def __init__(
        self,
        source: AnySource,
        batch_size: int,
        schema: Schema | None = None,
        *,
        offsets: Mapping[str, Iterable[int]] | None = None,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        indices: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        repeats: int = 1,
        threads: int | None = None,
        memory_limit: int | str | None = None,
        shuffle_window: int | str = SHUFFLE_WINDOW,
        on_error: Policy = "raise",
        max_errors: int | None = None,
        rank: int = 0,
        world_size: int = 1,
        split: str | None = None,
        index_dir: discovery.PathLike | None = None,
        storage_options: Mapping[str, Any] | None = None,
        max_record_bytes: int | str = MAX_RECORD_BYTES,
        max_nesting: int = MAX_NESTING,
    ) -> None:
        settings = Settings.checked(
            batch_size,
            shuffle,
            seed,
            drop_last,
            threads,
            memory_limit,
            shuffle_window,
            on_error,
            max_errors,
            rank,
            world_size,
        )
        sampling = Sampling.checked(weights, repeats, shuffle=settings.shuffle)
        given = None if schema is None else check_schema("schema", schema)
        checked_offsets = check_offsets(offsets)
        options = OpenOptions.checked(
            split, index_dir, storage_options, max_record_bytes, max_nesting
        )
        episodes = open_files(source, options)
        assert isinstance(episodes, RecordFiles)
        if episodes.featured is not EXAMPLE:
            raise ValueError(
                "StepLoader reads episodes that are tf.Examples, not WebDataset samples"
            )
        with ExitStack() as on_failure:
            if not is_open(source):
                on_failure.callback(episodes.close)
            sampling.require_access(episodes)
            self.schema = _declared_schema(episodes, checked_offsets) if given is None else given
            job = self._job_of(episodes, checked_offsets, indices, settings, sampling)
            on_failure.pop_all()
        super().__init__(job, owns_records=not is_open(source))

    def _job_of(
        self,
        episodes: RecordFiles,
        offsets: Offsets,
        indices: ArrayLike | None,
        settings: Settings,
        sampling: Sampling,
    ) -> Job[ExampleBatch]:
        tracks, of_row = tracks_of(self.schema, offsets), row_schema(self.schema, offsets)
        # The pass may take long, so a schema that makes no recipe is refused before it.
        ExampleMaker(of_row, Sizes(0, []), None, self._gives_tensors).recipe(episodes)
        steps = StepSet(episodes, tracks, settings.threads, settings.memory_limit)
        selection, limit = Selection.checked(steps, indices), settings.memory_limit
        sizes = Survey(selection.first_records(limit), "example", steps.options).sizes
        payloads = (record.payload for record in selection.first_records(limit))
        images = find_first_images(of_row, payloads, steps.options.max_nesting)
        examples = ExampleMaker(of_row, sizes, images, self._gives_tensors)
        maker = StepMaker(examples, steps, dict(self.schema), offsets)
        return Job(selection, settings, maker, sampling)


def _declared_schema(episodes: RecordFiles, offsets: Offsets) -> dict[str, AnyFeature]:
    if not (declared := tfds_features.declared(episodes)):
        raise ValueError(
            "StepLoader needs a schema, since only a TFDS folder declares the shape of a step"
        )
    schema, left_out = declared.of_steps(lambda key: is_per_step(key, offsets))
    if left_out:
        logger.warning(
            "%s: the schema leaves out %s, whose values cannot be divided among the steps",
            episodes.paths[0],
            ", ".join(map(repr, left_out)),
        )
    return schema
