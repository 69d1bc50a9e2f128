"""Programs that were written for a release's torch adapters still run."""

from released.pins import broken_names, each_file


@each_file("names/*.torch.json")
def test_modules_keep_their_names_and_signatures(release, name):
    assert broken_names(release, name) == {}
