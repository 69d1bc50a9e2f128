from collections.abc import Sequence
from typing import Any, Literal

from numpy.typing import NDArray

from recfeed._plan import Step

def allow_simd(allowed: bool) -> None: ...

class Plan:
    def __init__(
        self,
        steps: Sequence[Step],
        *,
        channel_order: Sequence[int],
        layout: str,
        normalization: Sequence[tuple[float, float]] | None,
        exif_orientation: bool,
        max_pixels: int,
        max_scans: int,
    ) -> None: ...
    @property
    def channels(self) -> int: ...
    @property
    def dtype(self) -> Literal["uint8", "float32"]: ...
    @property
    def layout(self) -> Literal["NCHW", "NHWC"]: ...
    @property
    def fixed_size(self) -> tuple[int, int] | None: ...
    def render(self, data: bytes | memoryview, key: int) -> NDArray[Any]: ...
