"""Checks on plain arguments, which return them in one canonical form."""

import math
import numbers
import re
from collections.abc import Collection

_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_MOST_BYTES = 1 << 60


def choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def integer(name: str, value: object, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return int(_within(name, int(value), low, high))


def seed(value: object) -> int:
    """Any integer of 64 bits, signed or not, as an unsigned one."""
    return integer("seed", value, -(2**63), 2**64 - 1) % 2**64


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value!r}")
    return _within(name, float(value), low, high)


def _within(name: str, value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        wanted = f"at least {low}" if high == math.inf else f"between {low} and {high}"
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
    return value


def byte_count(name: str, value: object) -> int:
    """Parses a size, given as a number or as text such as "512MiB" or "2 GB"."""
    if isinstance(value, str):
        if not (match := _SIZE.fullmatch(value)):
            raise ValueError(f'{name} must be bytes or a size such as "512MiB", not {value!r}')
        amount, prefix, binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        value = int(float(amount) * (1024 if binary else 1000) ** power)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    return min(integer(name, value, 1), _MOST_BYTES)
