"""What holds for every command."""

import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import recfeed
from command import AS_PROCESS, command, facts, refusal, snapshot
from framing import example, tile, write, write_images
from pictures import encode, noise

WRITERS = {"repair": "out.rec", "pack": "out.rec", "index": "out.idx", "preview": "out.png"}
COMMANDS = ["info", "show", "verify", "bench", *WRITERS]


def arguments(name, source, folder):
    return [name, source, *(["-o", folder / WRITERS[name]] if name in WRITERS else [])]


@pytest.fixture
def data(tmp_path):
    return write_images(tmp_path, "recordio", [tile(i) for i in range(5)], index=True)


@pytest.mark.parametrize("name", COMMANDS)
def test_success_in_words_and_as_json(name, data, tmp_path):
    outcome = command(*arguments(name, data, tmp_path))
    assert (outcome.status, outcome.err) == (0, "")
    assert facts(*arguments(name, data, tmp_path), *["--force"] * (name in WRITERS))["faults"] == []
    assert command(name, "--help").status == 0


@pytest.mark.parametrize("name", COMMANDS)
def test_a_source_that_is_missing_or_no_dataset(name, tmp_path):
    (tmp_path / "page.rec").write_text("<html>Sign in</html>")
    assert "No such file" in refusal(*arguments(name, tmp_path / "absent.rec", tmp_path))
    assert "HTML" in facts(*arguments(name, tmp_path / "page.rec", tmp_path), status=2)["error"]
    assert os.listdir(tmp_path) == ["page.rec"]


@pytest.mark.parametrize("name", COMMANDS)
def test_damage_is_status_1_except_for_repair(name, data, tmp_path):
    data.write_bytes(data.read_bytes()[:-9])
    outcome = command(*arguments(name, data, tmp_path), *["--records", ":"] * (name == "show"))
    assert outcome.status == (name != "repair")
    assert f"{data}, record 4, offset " in outcome.out


@pytest.mark.parametrize("name", WRITERS)
def test_nothing_is_replaced_unasked(name, data, tmp_path):
    (tmp_path / WRITERS[name]).write_bytes(b"precious")
    before = snapshot(tmp_path)
    assert "--force" in refusal(*arguments(name, data, tmp_path))
    assert snapshot(tmp_path) == before
    assert command(*arguments(name, data, tmp_path), "--force").status == 0
    assert (tmp_path / WRITERS[name]).read_bytes() != b"precious"


@pytest.mark.parametrize("name", ["out.idx", "out.rec.classes.json"])
def test_side_files_are_not_replaced_unasked(name, data, tmp_path):
    (tmp_path / name).write_bytes(b"precious")
    assert name in refusal("pack", data, "-o", tmp_path / "out.rec")


@pytest.mark.parametrize("name", ["repair", "pack", "index"])
def test_the_input_is_never_replaced(name, data, tmp_path):
    (tmp_path / "link.rec").symlink_to(data)
    before = snapshot(tmp_path)
    for output in (data, tmp_path / "link.rec", f"{tmp_path}/./data.rec"):
        assert "never changed" in refusal(name, data, "-o", output, "--force")
    assert snapshot(tmp_path) == before


def test_outputs_that_cannot_be_written(data, tmp_path):
    os.mkfifo(tmp_path / "pipe.rec")
    assert "not a file" in refusal("repair", data, "-o", tmp_path / "pipe.rec", "--force")
    assert "no such folder" in refusal("repair", data, "-o", tmp_path / "absent/out.rec")
    assert "local path" in refusal("repair", data, "-o", "memory://bucket/out.rec")


def test_bad_flags(data):
    assert "must be from 1" in refusal("verify", data, "--threads", 0)
    assert "512MiB" in refusal("verify", data, "--max-record-bytes", "lots")
    assert "hunter2" not in refusal("verify", data, "--storage-options", "{key: hunter2}")
    assert "COMMAND" in refusal()
    assert "--max-pixels 10;" in command("verify", data, "--max-pixels", 10).out


def test_text_from_a_dataset_cannot_drive_the_terminal(tmp_path):
    nasty = "\x1b[2J\x07\x9b\r\u202e\x7f"
    path = write(tmp_path, "tfrecord", [example({nasty: 1})], name=nasty)
    folder = tmp_path / "folders" / nasty
    folder.mkdir(parents=True)
    (folder / "good.png").write_bytes(tile(1))
    (folder / f"{nasty}\udcff.png").write_bytes(b"bad")
    for flags in [], ["--json"]:
        for words in [
            ["info", path],
            ["info", path, "--label-key", "absent"],
            ["info", folder.parent],
            ["show", path],
            ["show", folder.parent],
            ["pack", folder.parent, "-o", tmp_path / "out.rec", "--force"],
            ["info", tmp_path / "out.rec"],
        ]:
            _, out, err = command(*words, *flags)
            assert "[2J" in out + err
            assert (out + err).replace("\n", "").isprintable()
    assert recfeed.ImageLoader(tmp_path / "out.rec", 1).classes == [nasty]


@pytest.mark.process
def test_a_closed_pipe_loses_only_the_report(data, tmp_path):
    data.write_bytes(data.read_bytes()[:-9])
    for words, status in [
        (["verify", data], 1),
        (["repair", data, "-o", tmp_path / "out.rec"], 0),
        (["--help"], 0),
    ]:
        reading, writing = os.pipe()
        os.close(reading)
        done = subprocess.run([*AS_PROCESS, *words], stdout=writing, stderr=subprocess.PIPE)
        os.close(writing)
        assert (done.returncode, done.stderr) == (status, b"")
    assert len(recfeed.open(tmp_path / "out.rec")) == 4


@pytest.mark.process
def test_an_output_that_cannot_show_a_name(pets):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"\\xe9meu" in subprocess.check_output([*AS_PROCESS, "info", pets], env=environment)


@pytest.mark.process
def test_progress_shows_on_a_terminal_only(data):
    assert subprocess.run([*AS_PROCESS, "verify", data], capture_output=True).stderr == b""
    screen, terminal = pty.openpty()
    environment = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    subprocess.run([*AS_PROCESS, "verify", data], stderr=terminal, env=environment, check=True)
    assert b"0/5" in os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)


@pytest.mark.process
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_file(tmp_path, number):
    (tmp_path / "a.png").write_bytes(encode(noise(400, 400)))
    (tmp_path / "a.lst").write_text("".join(f"{i}\t0\ta.png\n" for i in range(50_000)))
    (out := tmp_path / "out").mkdir()
    process = subprocess.Popen(
        [*AS_PROCESS, "pack", tmp_path / "a.lst", "-o", out / "a.rec", "--resize", "8"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    while not any(path.stat().st_size for path in out.iterdir()):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(number)
    assert process.communicate()[1] == b"recfeed: interrupted\n"
    assert (process.returncode, os.listdir(out)) == (128 + number, [])


@pytest.mark.process
@pytest.mark.parametrize(
    ("redirection", "name", "status"),
    [
        ("2>&-", "data", 0),
        (">&-", "data", 0),
        ("2>/dev/full", "absent", 2),
        (">/dev/full", "data", 2),
        ("--json >/dev/full", "absent", 2),
    ],
)
def test_the_status_survives_a_useless_stream(data, redirection, name, status):
    words = [*AS_PROCESS, "verify", data.with_stem(name)]
    done = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *words], capture_output=True)
    assert (done.returncode, b"Traceback" in done.stderr) == (status, False)


@pytest.mark.process
def test_a_full_disk_is_named_and_leaves_nothing(pets, tmp_path):
    words = [*AS_PROCESS, "pack", pets, "-o", tmp_path / "a.rec"]
    done = subprocess.run(
        ["sh", "-c", 'ulimit -f 4; "$@"', "sh", *words], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (2, f"recfeed: {tmp_path}/a.rec: File too large\n")
    assert os.listdir(tmp_path) == ["pets"]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_json_keys_are_those_of_the_manual(name, tmp_path):
    page = (Path(__file__).parents[2] / "docs/command-line.md").read_text()
    [listed] = re.findall(rf"^\| `{name}` \| (.*)", page, re.M)
    format = "tfrecord" if name == "info" else "recordio"
    found = facts(*arguments(name, write_images(tmp_path, format, [tile(0)]), tmp_path))
    inner = {key for part in ("lost", "first_epoch") for key in found.get(part, ())}
    assert {*found, *inner} == {"faults", "warnings", *re.findall(r"`(\w+)`", listed)}
    failure = facts(*arguments(name, tmp_path / "absent", tmp_path), status=2)
    assert set(failure) == {"faults", "warnings", "error"}


@pytest.mark.parametrize("name", COMMANDS)
def test_which_commands_take_class_folders(name, pets, tmp_path):
    assert command(*arguments(name, pets, tmp_path)).status == 2 * (name in ("repair", "index"))


def test_flags_that_cannot_be_parsed_give_no_json(data):
    assert command("verify", data, "--json", "--threads", 0)[:2] == (2, "")
