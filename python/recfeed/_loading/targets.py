"""Reads the labels of a loader's records, and decodes no image."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recfeed._base.bad_samples import FaultLog
from recfeed._base.errors import Error
from recfeed._datasets.layout import Layout
from recfeed._datasets.record_set import RecordSet
from recfeed._datasets.selection import Selection
from recfeed._datasets.survey import Sizes
from recfeed._fields.labels import Labelling, check_label_dtype
from recfeed._fields.recipe import Recipe
from recfeed._fields.rows import Rows
from recfeed._loading.epoch import EpochIterator
from recfeed._loading.image_maker import labels_field
from recfeed._loading.job import Job


@dataclass(frozen=True)
class _LabelMaker:
    """The `Maker` of batches that are only labels."""

    layout: Layout
    labelling: Labelling

    @property
    def sizes(self) -> Sizes:
        return self.layout.sizes

    def recipe(self, records: RecordSet) -> Recipe:
        field = labels_field(records, self.layout, self.labelling)
        return Recipe(records.payload, [field], records.options.max_nesting)

    def batch(self, values: list[Any], rows: Rows) -> Any:
        return values[0]

    def kinds_of_rows(self, batch: Any) -> None:
        """Nothing is shuffled."""

    def check_padding(self) -> None:
        """There is only one rank."""


class _Unlogged(FaultLog):
    """Lets a bad record have the fill label, and leaves it for an epoch to report."""

    def __init__(self, labelling: Labelling) -> None:
        super().__init__("mask", None)
        self._labelling = labelling

    def pass_over(self, error: Error, earlier: int) -> None:
        check_label_dtype(self._labelling.dtype, self._labelling.fill, filled=True)


def read_targets(job: Job[Any], layout: Layout, labelling: Labelling) -> NDArray[Any]:
    """The label of each position that the job's next pass chooses from."""
    selection = job.upcoming.selection
    records, positions = selection.records, selection.positions
    label_bytes = len(positions) * labelling.width * labelling.dtype.itemsize
    job.require_room(job.upcoming, label_bytes)
    if records.labels_of:
        return records.labels_of(selection.as_array()).astype(labelling.dtype, copy=False)

    if not isinstance(positions, range):  # Compressed data is quick to read only forwards.
        selection = Selection(records, np.unique(positions))
    settings = replace(
        job.settings,
        shuffle=False,
        drop_last=False,
        faults=FaultLog("raise", None) if job.settings.policy == "raise" else _Unlogged(labelling),
        rank=0,
        world_size=1,
    )
    reading = Job(selection, settings, _LabelMaker(layout, labelling))
    reading.adapter_bytes = label_bytes
    shape = (labelling.width,) if labelling.width > 1 else ()
    labels, end = np.empty((len(selection.positions), *shape), labelling.dtype), 0
    batches = EpochIterator(reading)
    try:
        for batch in batches:
            labels[end : end + len(batch)] = batch
            end += len(batch)
    finally:
        batches.end()
    if isinstance(positions, range):
        return labels
    return labels[np.searchsorted(selection.as_array(), positions)]
