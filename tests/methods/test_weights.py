import hashlib
import json
import re

import pytest
import torch
from safetensors.torch import save_file

from dicomnode.demo.generator import Scene, generate
from dicomnode.errors import ModelError
from dicomnode.methods.fused.closeup import CloseUp
from dicomnode.methods.fused.encoder import Shape
from dicomnode.methods.fused.network import Network
from dicomnode.methods.fused.weights import load_model
from dicomnode.methods.loading import load_method

FORMAT_2_LAYOUT = "53498b72549714da"
"""A digest of the names and shapes in the weights that version 0.2.0 shipped."""


def old_name(name):
    name = re.sub(r"(blend|detect\.0|down\.\d\.\d)\.", r"\1.0.", name)
    return name.replace("gather.", "gather.2.").replace("narrow.", "gather.0.0.")


def write_old(path, number, network, close_up, calibration):
    state = network.state_dict() | (close_up.state_dict(prefix="close_up.") if close_up else {})
    tensors = {old_name(name): tensor.contiguous() for name, tensor in state.items()}
    shape = {"stages": [2, 3, 5], "blocks": 2}
    about = {"format": number, "shape": shape, "calibration": calibration, "notice": "ours"}
    save_file(tensors, path, {"dicomnode": json.dumps(about)})
    return tensors


def test_format_2_opens_whole_and_runs_in_floats(tmp_path):
    network, close_up, path = Network(Shape()), CloseUp(), tmp_path / "fused.safetensors"
    tensors = write_old(path, 2, network, close_up, [3.0, -1.0, -1.0, 0.25, -0.5])
    layout = str(sorted((name, list(tensor.shape)) for name, tensor in tensors.items()))
    assert hashlib.sha256(layout.encode()).hexdigest().startswith(FORMAT_2_LAYOUT)
    old = load_model(path)
    torch.testing.assert_close(old.network.state_dict(), network.state_dict())
    torch.testing.assert_close(old.close_up.state_dict(), close_up.state_dict())
    assert (old.calibration, old.notice) == ((3, -1, -1, 0.25, -0.5), "ours")
    assert "float" in load_method(models_dir=tmp_path).device_name


def test_format_1_opens_whole_and_runs_without_a_close_up(tmp_path):
    network, path = Network(Shape()), tmp_path / "fused.safetensors"
    with torch.no_grad():  # an intraoral picture, with a measurable tooth in every cell
        network.scene.bias[0] = network.detect[1].bias[0] = 20
        network.patch_head.maps.bias[0] = network.patch_head.traits[1].bias[:] = 20
    write_old(path, 1, network, None, [3.0, -1.0, -1.0, 0.25])
    old = load_model(path)
    torch.testing.assert_close(old.network.state_dict(), network.state_dict())
    assert (old.close_up, old.calibration) == (None, (3, -1, -1, 0.25, 0))
    anatomy = load_method(models_dir=tmp_path).locate(generate(Scene.BITEWING).radiograph)
    assert 0 < anatomy.structures[0].sites[0].confidence < 1


def test_a_file_that_holds_no_weights_is_named(tmp_path):
    (tmp_path / "fused.safetensors").write_text("<html>Not found</html>")
    with pytest.raises(ModelError, match=r"fused\.safetensors holds no weights"):
        load_method(models_dir=tmp_path)
