import os
from pathlib import Path

import numpy as np
import pytest

from dicomnode.batch.inputs import Input, find_inputs
from dicomnode.batch.outputs import OutputError, output_stems, png, write_file
from dicomnode.batch.running import inputs_for
from dicomnode.errors import OutOfScopeError, UnreadableError

PIXELS = np.zeros((8, 8), np.uint8)


def touch(root, *names, content=b"x"):
    return [write_file(root / name, content) for name in names]


def stems(paths, out):
    return [str(stem.relative_to(out)) for stem in output_stems(inputs_for(paths, out), out)]


def test_one_folder_is_mirrored_into_the_output_and_several_under_their_names(tmp_path):
    touch(tmp_path, "a/x.dcm", "a/deep/x.rvg", "b/x.dcm", "a/.DS_Store", "a/._x.dcm")
    a, b, out = (tmp_path / name for name in ("a", "b", "out"))
    assert stems([a], out) == ["deep/x", "x"]
    assert stems([a, b], out) == ["a/deep/x", "a/x", "b/x"]


def test_inputs_with_one_stem_get_a_name_each_and_take_no_other_inputs(tmp_path):
    paths = touch(tmp_path, "a/x.dcm", "b/X.png", "x-2.dcm", "x.jpg", "1.2.840.7", "1.2.840.8")
    assert stems(paths, tmp_path / "out") == ["x", "X-3", "x-2", "x-4", "1.2.840.7", "1.2.840.8"]


def test_neither_an_input_nor_a_file_of_the_users_is_overwritten(tmp_path):
    picture, image, _ = touch(tmp_path, "a.png", "b.dcm", "b.png")
    assert stems([picture, image], tmp_path) == ["a-2", "b-2"]


def test_an_input_reached_through_a_link_is_not_overwritten(tmp_path):
    (drawn,) = touch(tmp_path, "out/a.png", content=png(PIXELS, drawn=True))
    (tmp_path / "a.png").symlink_to(drawn)
    assert stems([tmp_path / "a.png"], tmp_path / "out") == ["a-2"]


def test_an_earlier_result_is_no_input_and_is_replaced(tmp_path):
    touch(tmp_path, "a.jpg")
    touch(tmp_path, "a.png", content=png(PIXELS, drawn=True))
    assert stems([tmp_path], tmp_path) == ["a"]


def test_a_link_back_up_the_tree_is_not_followed(tmp_path):
    touch(tmp_path, "a/x.dcm")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert [found.path.name for found in find_inputs([tmp_path])] == ["x.dcm"]


def test_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(UnreadableError, match="no files"):
        inputs_for([tmp_path], None)


def test_a_stray_file_in_a_folder_is_skipped_but_what_should_be_an_image_fails(tmp_path):
    notes, image = touch(tmp_path, "notes.txt", "a.DCM")
    os.mkfifo(tmp_path / "pipe")
    for found, error in (
        (Input(notes, named=False), OutOfScopeError),
        (Input(tmp_path / "pipe", named=False), OutOfScopeError),
        (Input(notes), UnreadableError),
        (Input(image, named=False), UnreadableError),
    ):
        with pytest.raises(error, match="not a DICOM, PNG or JPEG file"):
            found.readable_format()


def test_a_write_that_fails_names_the_file_and_leaves_nothing(tmp_path):
    (tmp_path / "a.png").mkdir()
    with pytest.raises(OutputError, match=r"a\.png"):
        write_file(tmp_path / "a.png", b"x")
    assert [path.relative_to(tmp_path) for path in tmp_path.iterdir()] == [Path("a.png")]
