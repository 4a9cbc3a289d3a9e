"""The angle classifier's lesson, on real and carved defects."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from dicomnode.methods.published.crops import cropped
from dicomnode.methods.published.enhancing import Treatment
from dicomnode.methods.published.networks import REGION_SIZE, Verdict, angle_network
from dicomnode.training import pretrained
from dicomnode.training.carving import Cut
from dicomnode.training.coco import LabelledImage
from dicomnode.training.examples import Example
from dicomnode.training.published.lesson import Lesson
from dicomnode.training.published.scenes import gathered, interdental_regions, with_carvings
from dicomnode.training.published.varying import Pose, chance, spread
from dicomnode.training.trainer import Tensors

BACKBONE = "timm/efficientnet_b0.ra_in1k"
_KEPT = ("conv_stem", "bn1", "blocks.0", "blocks.1", "blocks.2")
"""These find edges as they are, and would double the time of a step."""
_CUTS = (Cut.HORIZONTAL, Cut.SHAM, Cut.ANGULAR, Cut.ANGULAR)
_SHARES = {Verdict.NO_DEFECT: 2.0, Verdict.NARROW: 1.0, Verdict.WIDE: 1.0}


def region_samples(images: Sequence[LabelledImage], treat: Treatment) -> list[dict[str, Any]]:
    """The same regions for every treatment, in boxes a little off, as a detector's are."""

    def derive(example: Example, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
        for scene in with_carvings(example, 3, _CUTS, rng):
            for region in interdental_regions(scene):
                carved = scene is not example
                if carved and region.verdict is Verdict.NO_DEFECT and rng.random() < 0.6:
                    continue
                sizes = np.tile(region.box[2:] - region.box[:2], 2)
                window = region.box + sizes * rng.uniform(-0.05, 0.05, 4)
                yield {
                    "crop": treat(cropped(scene.pixels, window, REGION_SIZE))[None],
                    "verdict": np.int64(region.verdict),
                    "carved": np.bool_(carved),
                }

    return gathered(images, derive)


def angle_lesson(images: Sequence[LabelledImage], treat: Treatment) -> Lesson:
    network, state = angle_network(), pretrained.grey_checkpoint(BACKBONE, {}, "conv_stem.weight")
    state |= {"classifier.weight": torch.zeros(3, 1280), "classifier.bias": torch.zeros(3)}
    network.load_state_dict(state)
    for name, parameter in network.named_parameters():
        parameter.requires_grad_(not name.startswith(_KEPT))
    samples = region_samples(images, treat)
    verdicts = [Verdict(sample["verdict"]) for sample in samples]
    counts = Counter(verdicts)
    return Lesson(network, samples, _losses, [_SHARES[each] / counts[each] for each in verdicts])


def _losses(network: Any, batch: Tensors) -> Tensors:
    crops = batch["crop"]
    pose = Pose.random(crops, spread(crops, 0.06, 1).exp(), turn=float(np.radians(5)), shift=0.06)
    crops = pose.pictures(crops, REGION_SIZE)
    crops = torch.where(chance(crops, 0.3, 1, 1, 1), functional.avg_pool2d(crops, 3, 1, 1), crops)
    pepper = chance(crops, 0.3, 1, 1, 1) & chance(crops, 0.02, *crops.shape[1:])
    logits = network(crops * ~pepper)  # half precision is slower for its depthwise convolutions
    loss = functional.cross_entropy(logits, batch["verdict"], label_smoothing=0.05)
    return {"class": loss}
