"""timm's transforms draw what they drew in each release."""

import json

from released import timm_jobs
from released.pins import each_file


@each_file("timm.json")
def test_translated_transforms_keep_their_draws(release, name):
    expected = json.loads((release.folder / name).read_text())
    assert {job: timm_jobs.drawn(release.folder, job) for job in expected} == expected
