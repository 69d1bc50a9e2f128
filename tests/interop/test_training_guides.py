"""The guides that train with torch. They need no torchvision."""

import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from manual import GUIDES, assert_explained, blocks_of, run_guide

pytestmark = pytest.mark.timeout(600)

CLASSIFIER = "train-a-classifier.md"
PROGRAM = "\n".join(code for kind, code in blocks_of(GUIDES / CLASSIFIER) if kind == "python")
# The ranks meet through a file, since torch's TCP store would listen on every interface.
MEET_IN_A_FILE = """
import functools, os, torch.distributed as dist
dist.init_process_group = functools.partial(
    dist.init_process_group,
    init_method=f"file://{os.getcwd()}/group",
    rank=int(os.environ["RANK"]),
    world_size=2,
)
"""


@pytest.fixture(autouse=True)
def repeatable_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    torch.set_num_threads(1)


def test_the_classifier_learns_and_resumes_exactly(capsys):
    whole = run_guide(CLASSIFIER, with_torch=True)
    assert whole["train"].classes == ["cat", "dog", "fox"]
    assert sorted([*whole["train"].indices, *whole["validation"].indices]) == list(range(150))

    os.remove("checkpoint.pt")
    torch.manual_seed(0)
    exec(PROGRAM.replace("train.epoch, 5", "train.epoch, 2"), {})
    exec(PROGRAM, resumed := {})
    assert [line[:7] for line in capsys.readouterr().out.splitlines()] == [
        f"epoch {epoch}" for epoch in range(5)
    ]
    expected = whole["network"].state_dict()
    torch.testing.assert_close(resumed["network"].state_dict(), expected, rtol=0, atol=0)


def test_two_processes_train_the_classifier_and_score_each_record_once():
    run_guide(CLASSIFIER)
    Path("classify.py").write_text(MEET_IN_A_FILE + PROGRAM)
    settings = {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    ranks = [
        subprocess.Popen(
            [sys.executable, "classify.py"],
            env=os.environ | settings | {"RANK": rank, "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        first, second = (rank.communicate()[0].splitlines() for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0]
    assert ([line.partition(" of ")[2] for line in first], second) == (["15 right"] * 5, [])
    assert torch.load("checkpoint.pt")["loader"]["epoch"] == 5


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (("T.RandomResizedCrop(224)", "T.Resize(224)"), "give them one size"),
        (("T.RandomHorizontalFlip()", "lambda image: image"), "cannot compile the transform"),
    ],
)
def test_a_mistake_gives_the_message_that_the_guide_explains(mistake, message):
    assert_explained(CLASSIFIER, mistake, message, with_torch=True)


def test_the_guide_explains_too_few_photographs_and_a_checkpoint_for_other_data(caplog):
    run_guide(CLASSIFIER)
    exec(PROGRAM.replace("batch_size=32", "batch_size=256"), {})
    with pytest.raises(ValueError, match="the state was saved for other data"):
        exec(PROGRAM.replace("position % 10", "position % 5"), {})
    assert "drop_last leaves no batch" in caplog.text


def test_views_of_one_photograph_find_each_other():
    names = run_guide("self-supervised-views.md", with_torch=True)
    assert names["loss"] < math.log(32) - 0.2
    assert names["features"].shape == (66, 64)


def test_each_image_gets_its_own_targets():
    names = run_guide("detection-and-masks.md", with_torch=True)
    xyxy, classes, offsets = names["batch"].boxes
    assert len(xyxy) > 0
    for target, start, end in zip(names["targets"], offsets[:-1], offsets[1:], strict=True):
        assert torch.equal(target["boxes"], xyxy[start:end])
        assert torch.equal(target["labels"], classes[start:end])
    assert names["loss"].isfinite()


def test_the_policy_learns_from_steps():
    names = run_guide("robot-episodes.md", with_torch=True)
    guessing_zero = names["batch"][names["action"]][names["is_real"]].mean()
    assert names["loss"] < guessing_zero / 2
