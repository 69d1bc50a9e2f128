"""What a loader saves so as to resume."""

from collections.abc import Mapping
from typing import NamedTuple

from recfeed._base import checks
from recfeed._datasets.selection import Selection

# The order and the random draws that a state stands for must not change within a version.
# Version 2 is written only where a reader of version 1 would go on in another order: for weights or
# repeats, or for a shuffle in windows. A state has the further fields of just one of the two, and
# so a release that knows only the first refuses the second.
_OF_SAMPLING, _OF_WINDOWS = ("weights", "repeats"), ("access",)


class State(NamedTuple):
    """The fields of `state_dict()`."""

    seed: int
    epoch: int
    position: int  # rows of the epoch that have been delivered, over all ranks
    fingerprint: str
    shuffle: bool
    # Where records are read in windows, the order depends on these too. Otherwise None.
    world_size: int | None
    shuffle_window: int | None
    weights: str | None = None  # their digest
    repeats: int = 1
    access: str | None = None  # how files that are shuffled in windows can be read

    @property
    def has_old_order(self) -> bool:
        """Whether it stands for version 1's shuffle in windows."""
        return self.shuffle_window is not None and self.access is None

    def as_dict(self) -> dict[str, object]:
        is_sampled = (self.weights, self.repeats) != (None, 1)
        further = _OF_WINDOWS if self.access else _OF_SAMPLING if is_sampled else ()
        version = 2 if further else 1
        return {"version": version} | {name: getattr(self, name) for name in _OF_ALL + further}


_OF_ALL = tuple(name for name in State._fields if name not in _OF_SAMPLING + _OF_WINDOWS)


def check(saved: object, own: State, selection: Selection) -> State:
    """The state that `saved` holds, if a loader whose state is `own` can go on from it."""
    if not isinstance(saved, Mapping):
        raise TypeError(f"a state is the dict that state_dict() gave, not {saved!r:.80}")
    if (version := saved.get("version")) not in (1, 2):
        raise ValueError(f"the state's version is {version!r}, and this recfeed reads 1 and 2")
    names = _OF_ALL
    if version == 2:
        names += _OF_SAMPLING if saved.get("shuffle_window") is None else _OF_WINDOWS
    if missing := [name for name in names if name not in saved]:
        raise ValueError(f"the state lacks {', '.join(missing)}, which version {version} has")
    state = State(**{name: saved[name] for name in names})._replace(
        seed=checks.integer("the state's seed", saved["seed"], 0, 2**64 - 1),
        epoch=checks.integer("the state's epoch", saved["epoch"], 0, 2**63),
        position=checks.integer("the state's position", saved["position"], 0, 2**63),
    )
    if not selection.has_fingerprint(state.fingerprint):
        raise ValueError("the state was saved for other data, or for other indices")
    require_same_order(state, own, selection)
    return state


def other_draws(state: State, own: State) -> ValueError:
    """The error for a state from the middle of an epoch with other weights or repeats."""
    middle = "the state is from the middle of an epoch with"
    if state.repeats != own.repeats:
        return ValueError(f"{middle} repeats={state.repeats}, and this loader has {own.repeats}")
    return ValueError(
        f"{middle} {'other' if state.weights else 'no'} weights; assign loader.weights as they "
        "were in that epoch"
    )


def require_same_order(state: State, own: State, selection: Selection) -> None:
    for name in ("shuffle", "world_size", "shuffle_window", "access") if state.position else ():
        saved, wanted = getattr(state, name), getattr(own, name)
        if name == "access" and state.has_old_order:  # That order is the same for every access.
            continue
        if saved != wanted and state.position < len(selection.positions):
            hint = "; a server without ranges gives an order of its own" * (name == "access")
            raise ValueError(
                f"the state is from the middle of an epoch with {name}={saved}, and with "
                f"{name}={wanted} this data comes in another order{hint}"
            )
