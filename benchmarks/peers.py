"""Stock networks to time against. Their weights are random, which costs the same as trained."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec

import torch

from dicomnode.methods.published.segmenter import mask_network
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
    levels, stages = ["p2", "p3", "p4", "p5"], ["res2", "res3", "res4", "res5"]
    settings = {
        "BACKBONE.NAME": "build_resnet_fpn_backbone",
        "RESNETS.OUT_FEATURES": stages,
        "FPN.IN_FEATURES": stages,
        "ANCHOR_GENERATOR.SIZES": [[32], [64], [128], [256], [512]],
        "RPN.IN_FEATURES": [*levels, "p6"],
        "RPN.PRE_NMS_TOPK_TEST": 300,
        "RPN.POST_NMS_TOPK_TEST": 30,
        "ROI_HEADS.NAME": "StandardROIHeads",
        "ROI_HEADS.IN_FEATURES": levels,
        "ROI_HEADS.NUM_CLASSES": 3,
        "ROI_BOX_HEAD.NAME": "FastRCNNConvFCHead",
        "ROI_BOX_HEAD.NUM_FC": 2,
        "ROI_BOX_HEAD.POOLER_RESOLUTION": 7,
        "ROI_MASK_HEAD.NUM_CONV": 4,
        "PIXEL_MEAN": [0.0] * 3,
    }
    network = mask_network(settings)
    network.roi_heads.box_predictor.test_topk_per_image = 3
    return _passing(network, [{"image": torch.rand(3, 512, 192) / 100}])
