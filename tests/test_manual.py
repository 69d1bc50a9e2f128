import re

import numpy as np
import pytest
from PIL import Image

from command import command
from examples import draw_transforms as drawing
from manual import GUIDES, PAGES, PAGES_OF_PEERS, ROOT, anchors_of, has_examples, links_of, run_page
from recfeed import transforms
from recfeed._cli import COMMANDS

WITH_EXAMPLES = [
    page
    for page in PAGES
    if has_examples(page) and page not in PAGES_OF_PEERS and page.parent != GUIDES
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_page(page)
    if page.name == "README.md":
        assert (names["images"].shape, names["loader"].classes) == (
            (12, 3, 224, 224),
            ["cat", "dog"],
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        assert target.is_file()
        assert not anchor or anchor in list(anchors_of(target)), target


def test_anchors_are_those_of_github(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# tf.data, or `on_error`?\n## A\n```sh\n# no\n```\n## [A](b.md)\n## x - y\n")
    assert list(anchors_of(page)) == ["tfdata-or-on_error", "a", "a-1", "x---y"]


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert set(others) <= {target for target, _ in links_of(readme)}


def test_every_transform_is_pictured_or_has_nothing_to_show():
    steps = [*drawing.GEOMETRY, *drawing.COLOR, *drawing.POLICIES, *drawing.MIXES]
    pictured = {type(step).__name__ for step in [*steps, *drawing.DETECTION, drawing.VIEWS]}
    assert set(transforms.__all__) - pictured == {
        *("AutoAugmentPolicy", "InterpolationMode"),  # arguments
        *("Compose", "RandomApply", "RandomChoice"),  # hold other steps
        *("Normalize", "ToDtype", "ToTensor"),  # change only the scale or the type
        "RandomGrayscale",  # looks like Grayscale
    }


def test_the_pictures_are_what_the_script_draws():
    sheets = drawing.draw_sheets()
    assert set(sheets) == {path.name for path in ROOT.glob("docs/pictures/*")}
    for name, sheet in sheets.items():
        with Image.open(ROOT / "docs/pictures" / name) as stored:
            assert stored.size == sheet.size, name
            # Captions differ a little from one release of Pillow to another.
            assert np.abs(np.asarray(stored, int) - np.asarray(sheet)).mean() < 2, name


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_in_the_manual(name):
    text = (ROOT / "docs/command-line.md").read_text()
    flags = set(re.findall(r"--[a-z-]+", command(name, "--help").out.partition("\n\n")[0]))
    assert flags <= set(re.findall(r"--[a-z-]+", text))
