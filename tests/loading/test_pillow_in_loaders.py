"""Workers hand BMP, GIF, TIFF and PPM to one Python thread."""

import threading

import numpy as np
import pytest
from PIL import Image

import recfeed
from framing import write_images
from pictures import encode, noise, scene
from processes import run_python
from recfeed import ImageLoader
from recfeed import transforms as T

KINDS = ["BMP", "PNG", "TIFF", "PPM"]
PICTURES = [scene(40 + n, 60) for n in range(24)]
MIXED = [encode(picture, KINDS[n % 4]) for n, picture in enumerate(PICTURES)]
SLOW = b"P5 600 600 254\n" + bytes(600 * 600)  # Pillow scales these in Python.


def servers():
    return [thread for thread in threading.enumerate() if thread.name == "recfeed-pillow"]


@pytest.mark.parametrize("threads", [1, 5])
def test_batches_equal_those_of_png(tmp_path, format, threads):
    def epoch(name, images):
        (tmp_path / name).mkdir()
        views = T.Views([T.RandomResizedCrop(16), T.RandomResizedCrop(8)])
        path = write_images(tmp_path / name, format, images)
        with ImageLoader(path, 5, views, shuffle=True, seed=1, threads=threads) as loader:
            return [[view.tolist() for view in batch.images] for batch in loader]

    assert epoch("mixed", MIXED) == epoch("png", list(map(encode, PICTURES)))
    assert not servers()


def test_no_thread_is_started_without_need(tmp_path):
    path = write_images(tmp_path, "recordio", list(map(encode, PICTURES)))
    with ImageLoader(path, 2, T.Resize((8, 8))) as loader:
        assert [servers() for _ in loader] == [[]] * 12


def test_bad_ones_are_bad_samples(tmp_path):
    images = [MIXED[0], MIXED[0][:-9], encode(scene(90, 90), "TIFF"), MIXED[2]]
    path = write_images(tmp_path, "recordio", images)
    with ImageLoader(path, 4, T.Resize((8, 8)), on_error="skip", max_pixels=8000) as loader:
        assert [batch.indices.tolist() for batch in loader] == [[0, 3]]
        assert [(type(error), error.record) for error in loader.errors] == [
            (recfeed.ImageDecodeError, 1),
            (recfeed.LimitError, 2),
        ]


@pytest.mark.process
def test_threads_take_turns_within_the_memory_limit(tmp_path):
    image = encode(scene(6, 1500).repeat(200, 0), "TIFF", compression="tiff_adobe_deflate")
    path = write_images(tmp_path, "recordio", [image] * 12)
    growth = run_python(f"""
        recfeed.decode_image(b"P5 1 1 255 x")
        before = resident()
        loader = recfeed.ImageLoader(
            {str(path)!r}, 4, T.Resize((8, 8)), threads=8, memory_limit="24MiB"
        )
        assert len(list(loader)) == 3
        print(peak() - before)
    """)
    assert int(growth) <= 24 << 20
    with pytest.raises(recfeed.LimitError, match="memory_limit"):  # Ours alone would fit.
        next(iter(ImageLoader(path, 1, T.CenterCrop(8), memory_limit="6MiB")))


@pytest.mark.process
@pytest.mark.parametrize(
    "ending",
    [
        "pass",
        "loader.close(); assert threading.active_count() == 1",
        "del batches, loader; gc.collect()",
    ],
)
def test_a_program_can_end_while_pillow_is_at_work(tmp_path, ending):
    path = write_images(tmp_path, "recordio", [MIXED[0]] + [SLOW] * 8)
    output = run_python(f"""
        loader = recfeed.ImageLoader({str(path)!r}, 1, T.Resize((8, 8)), threads=3)
        batches = iter(loader)
        next(batches)
        time.sleep(0.05)
        {ending}
        print("done")
    """)
    assert output == "done"


@pytest.mark.process
def test_fork_and_ctrl_c_lose_nothing(tmp_path):
    path = write_images(tmp_path, "recordio", [MIXED[1], SLOW, MIXED[2]])
    output = run_python(f"""
        import warnings
        from PIL.PpmImagePlugin import PpmDecoder
        warnings.simplefilter("ignore", DeprecationWarning)
        parent, interrupted, decode = os.getpid(), threading.Event(), PpmDecoder.decode

        def decode_once_interrupted(*arguments):
            if os.getpid() == parent:
                interrupted.wait()
            return decode(*arguments)

        PpmDecoder.decode = decode_once_interrupted
        batches = iter(recfeed.ImageLoader({str(path)!r}, 1, T.Resize((8, 8)), threads=2))
        next(batches)
        if not os.fork():
            os._exit([batch.indices[0] for batch in batches] != [1, 2])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            next(batches)
        except KeyboardInterrupt:
            interrupted.set()
            print([int(batch.indices[0]) for batch in batches], os.wait()[1])
    """)
    assert output == "[1, 2] 0"


def folders(root, names):
    for name in names:
        (root / name).parent.mkdir(exist_ok=True)
        Image.fromarray(noise(8, 8)).convert("1").save(root / name)
    return root


def test_class_folders_take_them(tmp_path):
    root = folders(tmp_path, ["a/1.bmp", "a/2.gif", "b/1.tif", "b/2.pgm", "b/3.png"])
    [batch] = ImageLoader(root, 8)
    assert batch.labels.tolist() == [0, 0, 1, 1, 1]
    assert np.array_equal(batch.images, batch.images[[4] * 5])


def test_pbm_is_listed_only_where_that_moves_no_other_file(tmp_path, caplog):
    [batch] = ImageLoader(folders(tmp_path, ["a/1.pbm", "b/1.pnm"]), 8)
    assert batch.labels.tolist() == [0, 1]
    [batch] = ImageLoader(folders(tmp_path, ["a/2.png", "a/3.png", "b/2.png"]), 8)
    assert batch.labels.tolist() == [0, 0, 1]
    assert "left out, since the folders have other images: '1.pbm', '1.pnm'" in caplog.text
