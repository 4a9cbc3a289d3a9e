"""Stock networks to time against. Their weights are random, which costs the same as trained."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec

import torch

from dicomnode.methods.published.yolo import tasks

HAVE_PUBLISHED = all(map(find_spec, ("detectron2", "timm", "ultralytics")))
WITHOUT_PUBLISHED = "needs environment.yml"


def _passing(network: torch.nn.Module, *inputs: object) -> Callable[[], object]:
    network.eval()

    @torch.inference_mode()
    def once() -> object:
        with warnings.catch_warnings(action="ignore"):
            return network(*inputs)

    return once


def yolov8n() -> Callable[[], object]:
    """The network alone, on a periapical at ultralytics' default 640 pixels."""
    network = tasks().DetectionModel("yolov8n.yaml", verbose=False).fuse(verbose=False)
    return _passing(network, torch.rand(1, 3, 480, 640))


def resnet50() -> Callable[[], object]:
    import timm

    return _passing(timm.create_model("resnet50"), torch.rand(1, 3, 800, 1120))


def mask_rcnn_r50() -> Callable[[], object]:
    """The paper's network on one tooth's crop, but with only 30 proposals and three masks."""
    from detectron2 import model_zoo
    from detectron2.modeling import build_model

    config = model_zoo.get_config("COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml")
    config.merge_from_list(
        [
            *("MODEL.DEVICE", "cpu", "MODEL.RPN.POST_NMS_TOPK_TEST", 30),
            *("MODEL.ROI_HEADS.NUM_CLASSES", 3, "TEST.DETECTIONS_PER_IMAGE", 3),
            *("MODEL.PIXEL_MEAN", [0.0] * 3),
        ]
    )
    return _passing(build_model(config), [{"image": torch.rand(3, 512, 192) / 100}])
