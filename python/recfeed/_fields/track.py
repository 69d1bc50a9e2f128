"""One feature that rows take from their episodes, as C is told of it."""

from typing import NamedTuple


class Track(NamedTuple):
    """An `rf_track`, whose members csrc/records/episodes/episode_map.h explains."""

    key: bytes
    kind: str
    items: int  # The C struct calls this `count`.
    raw: bool = False
    per_step: bool = False
    optional: bool = False
    first_strings: int = 0
    offsets: tuple[int, ...] = (0,)

    def as_mapped(self) -> "Track":
        """Equal for tracks that an episode's map would serve alike."""
        return self._replace(offsets=(0, 0) if self.optional and len(self.offsets) > 1 else (0,))
