"""The commands give the same results when their input is read ahead."""

import pytest

from command import command, snapshot
from framing import tile, write_images
from recfeed._cli import read_ahead

IMAGES = [b"junk" if number == 17 else tile(number) + bytes(5000) for number in range(90)]


def damaged_file(folder):
    path = write_images(folder, "tfrecord", IMAGES)
    stored = bytearray(path.read_bytes())
    stored[stored.index(IMAGES[40]) + 20] ^= 1
    path.write_bytes(stored)
    return path


def class_folders(folder):
    for number, image in enumerate(IMAGES):
        path = folder / "classes" / str(number % 3) / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(image)
    (folder / "classes" / "1" / "gone.png").symlink_to("nowhere")
    return folder / "classes"


def list_with_gaps(folder):
    """Its whole second stretch is missing."""
    class_folders(folder)
    names = [f"classes/{n % 3}/{n}.{'gif' if 32 <= n < 64 else 'png'}" for n in range(90)]
    (folder / "a.lst").write_text("".join(f"{n}\t1\t{name}\n" for n, name in enumerate(names)))
    return folder / "a.lst"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (damaged_file, ["verify"]),
        (damaged_file, ["repair"]),
        (damaged_file, ["pack", "--shuffle"]),
        (class_folders, ["verify"]),
        (class_folders, ["pack", "--shuffle"]),
        (list_with_gaps, ["pack"]),
    ],
)
def test_output_and_faults_are_the_same(tmp_path, monkeypatch, make, words):
    source, out = make(tmp_path), tmp_path / "out"
    out.mkdir()
    writing = [] if words == ["verify"] else ["-o", out / "a.tfrecord", "--force"]
    at_once, real = [], read_ahead.map_in_order
    monkeypatch.setattr(read_ahead, "map_in_order", lambda *a: at_once.append(1) or real(*a))
    monkeypatch.setattr(read_ahead, "_STRETCH", 32)

    def outcome(least_wait):
        monkeypatch.setattr(read_ahead, "_LEAST_WAIT", least_wait)
        return command(*words, source, *writing), snapshot(out)

    expected = outcome(float("inf"))
    assert expected[0].status == (0 if words == ["repair"] else 1)
    assert not at_once
    assert outcome(-1) == expected
    assert at_once
