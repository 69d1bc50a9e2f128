"""Runs the examples of a page of the manual, among the files that they name."""

import io
import re
import shlex
import zlib
from collections import Counter
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import guide_files
import recfeed
import tfds_folders
from command import command
from framing import tensor, tfrecord
from pictures import encode, scene
from recfeed._fields.stored_boxes import to_features

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
GUIDES = ROOT / "docs/guides"
# These run in tests/interop, where their packages are installed.
PAGES_OF_PEERS = [ROOT / f"docs/{name}.md" for name in ("torch", "frameworks", "ray", "pipelines")]


def _prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links_of(page):
    """The file and the anchor of each link and picture."""
    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", _prose_of(page))
    return [((page.parent / (name or page.name)).resolve(), anchor) for name, anchor in links]


def anchors_of(page):
    """As GitHub makes them from headings: without punctuation, and with repeats numbered."""
    seen = Counter()
    for heading in re.findall(r"^#+ (.*)", _prose_of(page).lower(), re.M):
        anchor = re.sub(r"\]\([^)]*\)|[^\w -]", "", heading).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def blocks_of(page):
    """Each fenced block's language and text. `py` marks Python that needs another library."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S)


def _commands_in(code):
    """The `recfeed` commands, each with its comment. Other lines are left to `make`."""
    for line in code.splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["recfeed"]:
            yield words[1:], line.partition("# ")[2]


def has_examples(page):
    return any(
        language == "python" or (language == "sh" and any(_commands_in(code)))
        for language, code in blocks_of(page)
    )


def _run_block(page, language, code, names):
    """Returns what the block printed."""
    with redirect_stdout(io.StringIO()) as printed:
        if language == "python":
            local = re.sub(r"https://example.org|s3://bucket", f"file://{Path.cwd()}", code)
            assert local.count("://") == local.count("file://"), "it would reach for the network"
            exec(compile(local, page, "exec"), names)
        elif language == "sh":
            for arguments, comment in _commands_in(code):
                outcome = command(*arguments)
                expected = int(comment == "exits with 1"), comment.startswith("warns")
                assert (outcome.status, bool(outcome.err)) == expected, outcome.err or outcome.out
                print(outcome.out)
    return printed.getvalue()


def run_page(page):
    """In the current folder, which is to be empty. Returns the names that its Python defined."""
    _write_files(with_train_rec="-o train.rec" not in page.read_text())
    names = {}
    for language, code in blocks_of(page):
        _run_block(page, language, code, names)
    return names


def run_guide(name, with_torch=False, change=("", "")):
    """As `run_page`, and checks that each `text` block was printed by the block before it.

    Without torch, it stops at the first block that needs it. `change` replaces text in the code.
    """
    page, names, printed = GUIDES / name, {}, ""
    assert change[0] in page.read_text()
    guide_files.WRITERS[name]()
    for language, code in blocks_of(page):
        if "import torch" in code and not with_torch:
            break
        if language == "text":
            assert _steady_lines(code) <= _steady_lines(printed), printed
        else:
            printed = _run_block(page, language, code.replace(*change), names)
    return names


def assert_explained(name, mistake, message, with_torch=False):
    """The guide quotes the message that one gets by following it with this mistake."""
    assert f"`{message}`" in (GUIDES / name).read_text().partition("## If something goes wrong")[2]
    with pytest.raises(Exception, match=re.escape(message)):
        run_guide(name, with_torch, mistake)


def programs_around_a_move(library):
    """The guide's program for this library, and the one for recfeed that follows it."""
    blocks = blocks_of(GUIDES / "move-from-mxnet-or-tf-data.md")
    programs = [code for language, code in blocks if language in ("py", "python")]
    return next(pair for pair in pairwise(programs) if pair[0].startswith(f"import {library}"))


def _steady_lines(text):
    """Without losses and counts of bytes, which vary with the releases of torch and Pillow."""
    steady = re.sub(r"\d+\.\d+|(?<=offset )\d+|\d+(?= bytes)", "N", text)
    return {line.strip() for line in steady.splitlines()}


def _write(name, payloads, **options):
    with recfeed.Writer(name, **options) as writer:
        for payload in payloads:
            writer.write(payload)


def _write_tfds_folder(folder, jpegs):
    objects = {"objects/bbox": [0.2, 0.1, 0.6, 0.5], "objects/label": 1}
    examples = ({"image": jpeg, "label": i % 2, **objects} for i, jpeg in enumerate(jpegs))
    frames = [tfrecord(recfeed.pack_example(example)) for example in examples]
    tfds_folders.write_splits(folder, {"train": [frames[:5], frames[5:10]], "test": [frames[10:]]})
    label, image = tfds_folders.label(2), tfds_folders.image()
    boxes = tfds_folders.sequence(tfds_folders.group({"bbox": tfds_folders.box(), "label": label}))
    tfds_folders.write_features(folder, {"image": image, "label": label, "objects": boxes})
    for name in ("label", "objects-label"):
        Path(folder, f"{name}.labels.txt").write_text("cat\ndog\n")


def _write_episodes(jpegs):
    steps = {"steps/observation/image_0": jpegs[:5], "steps/action": np.zeros((5, 7))}
    tfds_folders.write_splits(
        "bridge_dataset/1.0.0", {"train": [[tfrecord(recfeed.pack_example(steps))] * 2]}
    )
    camera = tfds_folders.group({"image_0": tfds_folders.image()})
    step = tfds_folders.group({"observation": camera, "action": tfds_folders.tensor("float32", 7)})
    tfds_folders.write_features("bridge_dataset/1.0.0", {"steps": tfds_folders.sequence(step)})
    videos = [recfeed.pack_example({}, {"video": jpegs[:1] * n}) for n in (33, 5, 32)]
    _write("videos.tfrecord", videos)


def _write_files(with_train_rec):
    jpegs = [encode(scene(230 + i, 260), "JPEG") for i in range(12)]
    names = [f"{['cat', 'dog'][i % 2]}/{i}.jpg" for i in range(12)]
    for name, jpeg in zip(names, jpegs, strict=True):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Path("photos", name).write_bytes(jpeg)
    Path("photo.jpg").write_bytes(jpegs[0])
    Path("train.lst").write_text("".join(f"{i}\t{i % 2}\t{name}\n" for i, name in enumerate(names)))
    if with_train_rec:
        _write("train.rec", (recfeed.pack_image_record(j, i % 2) for i, j in enumerate(jpegs)))
    _write_tfds_folder("tensorflow_datasets/pets/1.0.0", jpegs)
    _write_episodes(jpegs)
    boxes = to_features(np.array([[1, 0.1, 0.2, 0.5, 0.6]]))
    pictures = [recfeed.pack_example({"image/encoded": jpeg, **boxes}) for jpeg in jpegs]
    _write("train.record", pictures)
    _write("train.tfrecord", pictures, shards=4)
    mask = encode(scene(230, 260)[..., 0] // 16)
    pair = {"image/encoded": jpegs[0], "image/segmentation/class/encoded": mask}
    _write("voc.tfrecord", [recfeed.pack_example(pair)] * 8)
    _write("clips.tfrecord", [recfeed.pack_example({}, {"video": jpegs[:n]}) for n in (5, 12)])
    _write("table.tfrecord", [recfeed.pack_example({"label": 1, "dense": [0.5] * 13})] * 5)
    frames = ({"rgb": [bytes(1024)] * count} for count in (2, 310, 5))
    _write("frames.tfrecord", (recfeed.pack_example({"labels": [3, 8]}, rgb) for rgb in frames))
    arrays = {"pose": tensor("float32", (3, 4)), "depth": zlib.compress(bytes(2 * 48 * 64))}
    _write("arrays.tfrecord", [recfeed.pack_example(arrays)] * 8)
    video = {"image": bytes(33 * 64 * 64 * 3), "camera_matrix": np.zeros((33, 4, 4))}
    _write("cater.tfrecords", [recfeed.pack_example(video)], compression="zlib")
