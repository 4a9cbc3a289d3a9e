import pytest
import torch
from torch.nn import functional

from dicomnode.methods.fused.sampling import cell_grid, expected_points, sampled


@pytest.mark.parametrize("seed", range(8))
def test_values_and_gradients_are_those_of_grid_sample_inside_and_outside(seed):
    torch.manual_seed(seed)
    maps = torch.randn(1 + seed % 3, 5, 2 + seed, 7, requires_grad=True)
    grid = torch.rand(len(maps), 1, 200, 2) * 3 - 1.5
    grid[:, :, :3] = torch.tensor([[-1.0, -1.0], [1.0, 1.0], [0.0, 0.0]])
    ours = sampled(maps, *grid[:, 0].unbind(dim=-1))
    theirs = functional.grid_sample(maps, grid, align_corners=False)[:, :, 0].mT.flatten(0, 1)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad((y**2).sum(), maps) for y in (ours, theirs)))


def test_a_grid_that_analysis_made_can_be_trained_on():
    with torch.inference_mode():
        cell_grid(3, 5, torch.device("cpu"))
    heatmaps = torch.zeros(1, 1, 3, 5, requires_grad=True)
    expected_points(heatmaps)[0][..., 0].sum().backward()
    assert (75 * heatmaps.grad[0, 0, 1]).tolist() == pytest.approx([-4, -2, 0, 2, 4], abs=1e-5)
