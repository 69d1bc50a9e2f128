import re

import pytest

from command import command
from manual import PAGES, PAGES_OF_PEERS, ROOT, examples_of, run_page
from recfeed._cli import COMMANDS

WITH_EXAMPLES = [page for page in PAGES if any(examples_of(page)) and page not in PAGES_OF_PEERS]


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
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / (name or page.name)).read_text()
        headings = re.findall(r"^#+ (.*)", text.lower(), re.M)
        assert anchor in ["", *(heading.replace(" ", "-") for heading in headings)]
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_in_the_manual(name):
    text = (ROOT / "docs/command-line.md").read_text()
    flags = set(re.findall(r"--[a-z-]+", command(name, "--help").out.partition("\n\n")[0]))
    assert flags <= set(re.findall(r"--[a-z-]+", text))
