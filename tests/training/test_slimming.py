import torch

from dicomnode.methods.fused.closeup import CloseUp
from dicomnode.methods.fused.encoder import Residual, Shape
from dicomnode.methods.fused.network import Network
from dicomnode.methods.fused.weights import Model, load_model, save_model
from dicomnode.training import slimming
from dicomnode.training.run import Recipe, train
from dicomnode.training.trainer import Schedule


@torch.no_grad()
def test_channels_that_repeat_others_go_without_changing_the_answer():
    torch.manual_seed(0)
    close_up = CloseUp().eval()
    for block in close_up.modules():
        if isinstance(block, Residual):
            block.first.conv.weight[1::2] = 2 * block.first.conv.weight[::2]
    windows = torch.randint(256, (16, 128, 64), dtype=torch.uint8)
    before = close_up.encoder(windows)[-1]
    slimming.slim_trunk(close_up.encoder, windows.numpy())
    CloseUp(slim=True).load_state_dict(close_up.state_dict())
    assert (close_up.encoder(windows)[-1] - before).abs().mean() < 0.01 * before.std()


def test_training_with_slim_writes_smaller_weights_that_open(labels, tmp_path, monkeypatch):
    monkeypatch.setattr(slimming, "CANVASES", 2)
    monkeypatch.setattr(slimming, "WINDOWS", 16)
    save_model(Model(Network(Shape()), CloseUp()), wide := tmp_path / "wide.safetensors")
    recipe = Recipe([labels], Schedule(1, 1, 1e-4, loaders=0), wide, slim=True)
    weights = train(recipe, tmp_path, torch.device("cpu"), lambda *_: None)
    assert load_model(weights).network.shape.slim
    assert weights.stat().st_size < 0.7 * wide.stat().st_size
