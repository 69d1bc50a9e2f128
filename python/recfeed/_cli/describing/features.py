"""Reports the features of Examples: their schema, feature lists, episodes and images."""

from collections.abc import Mapping
from typing import Any

from recfeed._cli.census import Census
from recfeed._cli.contents.parts import Contents
from recfeed._cli.report import Report, counted, row, rows, value_range
from recfeed._datasets.tfds_features import Declared
from recfeed._fields.image_feature import ImageFeature
from recfeed._fields.schema import Feature
from recfeed._fields.schema_fields import AnyFeature

_CLASSES_SHOWN = 5


def report_schema(
    inferred: Mapping[str, Feature], declared: Declared | None, report: Report
) -> None:
    """People see the declared schema if there is one, and JSON has both."""
    report.add(
        *(rows("schema", repr(inferred).split("\n")) if declared is None else _lines(declared)),
        schema={
            key: {"dtype": feature.dtype, "shape": feature.shape, "raw": feature.raw}
            for key, feature in inferred.items()
        },
        declared_schema=declared
        and {
            key: _facts(feature, declared.image_shapes.get(key))
            | {"remark": declared.remarks.get(key), "classes": declared.class_names.get(key)}
            for key, feature in declared.schema.items()
        },
    )


def _lines(declared: Declared) -> list[str]:
    lines = []
    for key, feature in declared.schema.items():
        remarks = [declared.remarks[key]] if key in declared.remarks else []
        if shape := declared.image_shapes.get(key):
            remarks.insert(0, f"stored as {shape}")
        if key in declared.boxes:
            remarks.append("boxes, as fractions: ymin, xmin, ymax, xmax")
        if names := declared.class_names.get(key):
            some = [*map(repr, names[:_CLASSES_SHOWN]), *["..."] * (len(names) > _CLASSES_SHOWN)]
            remarks.append(f"{counted(len(names), 'class')}: {', '.join(some)}")
        lines.append(f"    {key!r}: {feature!r}," + (f"  # {'; '.join(remarks)}" * bool(remarks)))
    return rows("declared schema", ["{", *lines, "}"])


def _facts(feature: AnyFeature, image_shape: tuple[int | None, ...] | None) -> dict[str, Any]:
    if isinstance(feature, ImageFeature):
        return {"mode": feature.mode, "frames": feature.frames, "shape": image_shape}
    return {name: getattr(feature, name) for name in ("dtype", "shape", "raw", "encoding")}


def report_feature_lists(census: Census, report: Report) -> None:
    lines, facts = [], {}
    for key, seen in sorted(census.lists.items()):
        text, steps = value_range(seen.lengths)
        low, high = int(min(seen.widths, default=0)), int(max(seen.widths, default=0))
        width = counted(high, "value") if low == high else f"{low:,} to {high:,} values"
        dtypes = " or ".join(seen.dtypes) or "empty"
        lines.append(f"{key!r}: {dtypes}, steps: {text}" + f", each of {width}" * bool(high))
        facts[key] = {"dtype": next(reversed(seen.dtypes), None), "steps": steps}
    report.add(*rows("feature lists", lines), feature_lists=facts)


def report_episodes(census: Census, count: int, report: Report) -> None:
    """`count` is the number of records, of which the census may have seen only some."""
    if not census.episodes:
        report.add(episodes=None)
        return
    text, lengths = value_range(census.episodes)
    exact = len(census.episodes) == count
    total = round(sum(census.episodes) * count / len(census.episodes))
    report.add(
        row("episodes", f"{count:,}, with {'' if exact else 'about '}{counted(total, 'step')}"),
        row("  steps in each", text),
        episodes={"count": count, "steps": lengths, "total_steps": total, "exact": exact},
    )


def report_choices(found: Contents, census: Census, report: Report) -> None:
    lines, facts = [], {}
    for key in dict.fromkeys([*found.image_keys, *found.pictures]):
        notes, role, leader, frames = [], "image", None, None
        if picture := found.pictures.get(key):
            role, leader = picture.role, census.leader_of(key)
            if role != "image":
                notes.append(role + (f" of {leader!r}" if leader is not None else ""))
            if picture.has_frames:
                text, frames = value_range(census.frames[key])
                notes.append(f"frames: {text}")
        if key == found.image_key and found.has_main_image and found.image_keys[1:]:
            notes.append("chosen")
        lines.append(repr(key) + (f" ({', '.join(notes)})" if notes else ""))
        facts[key] = {"role": role, "follows": leader, "frames": frames}
    report.add(*rows("images in", lines), image_features=facts)
    if found.label_key is not None:
        report.add(row("label in", repr(found.label_key)))
