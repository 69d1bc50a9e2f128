"""Lists what a script can rely on in the command: flags, exit statuses and JSON keys."""

import json
import re

from command import command

# `{}` is a release's folder. Outputs go to the working directory.
RUNS = {
    "info": "info {}/plain.rec",
    "info of TFDS": "info {}/tfds --split train",
    "info of episodes": "info {}/episodes.tfrecord",
    "info of feature lists": "info {}/sequences.tfrecord",
    "info of a tar": "info {}/dealt@2.tar",
    "info of nothing": "info {}/absent.rec",
    "show": "show {}/sharded.tfrecord@3 --records 0",
    "show a tar": "show {}/dealt@2.tar --records 0",
    "verify": "verify {}/named.rec",
    "verify damage": "verify {}/plain.rec",
    "repair": "repair {}/plain.rec -o mended.rec",
    "index": "index {}/named.rec -o made.idx",
    "pack": "pack {}/named.rec -o packed.tar",
    "preview": "preview {}/named.rec -o sheet.png --count 2 --size 64",
    "bench": "bench {}/named.rec --seconds 1 --size 16 --batch-size 4 --threads 1",
}

# The keys of `kinds` are wording, which may change. `later_epochs` is null if time runs out.
_NOT_LOOKED_INTO = (".kinds", ".later_epochs")


def flags():
    """Every command, each of its flags with the values that it takes, and each choice of value."""
    found = []
    for name in re.findall(r"^    (\w+) ", command("--help").out, re.M):
        text = command(name, "--help").out
        usage = " ".join(text.partition("\n\n")[0].split())
        found += [f"{name} {long}" for long in re.findall(r"^  -\w[ A-Z]*, (--\w+)", text, re.M)]
        for flag, values in re.findall(r"(--?[a-z][\w-]*)( \{.*?\}| [A-Z])?", usage):
            choices = re.findall(r"[a-z]+", values) or ["VALUE" * bool(values)]
            found += [f"{name} {flag} {choice}".strip() for choice in choices]
    return [*found, *re.findall(r"\[(--\w+)\]", command("--help").out)]


def outcome(folder, name):
    """The exit status, and the paths of the keys in the JSON."""
    status, out, _ = command(*(word.format(folder) for word in RUNS[name].split()), "--json")
    return {"status": status, "keys": sorted(set(_keys(json.loads(out))))}


def _keys(value, path=""):
    if isinstance(value, list):
        for each in value:
            yield from _keys(each, path)
    elif isinstance(value, dict) and not path.endswith(_NOT_LOOKED_INTO):
        for key, each in value.items():
            yield f"{path}.{key}"
            yield from _keys(each, f"{path}.{key}")
