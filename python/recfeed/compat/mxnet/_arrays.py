"""Gives callers our NDArray, or MXNet's own if they ask for it."""

import importlib
from typing import Any

import numpy as np

from recfeed.compat.mxnet.nd import NDArray


def hand_back(values: np.ndarray[Any, np.dtype[Any]], real: bool) -> Any:
    if real:
        return importlib.import_module("mxnet").nd.array(values, dtype=values.dtype)
    return values.view(NDArray)
