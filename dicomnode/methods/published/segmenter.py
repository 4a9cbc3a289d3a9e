"""Detectron2's Mask R-CNN, slimmed to fit one tooth's crop and a file of 30 MB."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

CROP_SIZE = (160, 320)


class Tissue(IntEnum):
    TOOTH = 0
    CROWN = 1
    BONE = 2


_SETTINGS = {
    "PIXEL_MEAN": [0.45],
    "PIXEL_STD": [0.225],
    "BACKBONE.NAME": "build_resnet_fpn_backbone",
    "BACKBONE.FREEZE_AT": 0,
    "RESNETS.DEPTH": 18,
    "RESNETS.RES2_OUT_CHANNELS": 64,
    "RESNETS.NORM": "BN",
    "RESNETS.OUT_FEATURES": ["res2", "res3", "res4", "res5"],
    "FPN.IN_FEATURES": ["res2", "res3", "res4", "res5"],
    "FPN.OUT_CHANNELS": 96,
    "FPN.NORM": "BN",
    "ANCHOR_GENERATOR.SIZES": [[80, 130], [150, 200]],
    "ANCHOR_GENERATOR.ASPECT_RATIOS": [[0.5, 1.0, 2.2]],
    "ANCHOR_GENERATOR.OFFSET": 0.5,
    "RPN.IN_FEATURES": ["p4", "p5"],
    "RPN.PRE_NMS_TOPK_TEST": 300,
    "RPN.POST_NMS_TOPK_TEST": 30,
    "ROI_HEADS.NAME": "StandardROIHeads",
    "ROI_HEADS.NUM_CLASSES": len(Tissue),
    "ROI_HEADS.IN_FEATURES": ["p2"],
    "ROI_HEADS.SCORE_THRESH_TEST": 0.3,
    "ROI_BOX_HEAD.NAME": "FastRCNNConvFCHead",
    "ROI_BOX_HEAD.NUM_FC": 2,
    "ROI_BOX_HEAD.FC_DIM": 256,
    "ROI_BOX_HEAD.POOLER_RESOLUTION": 7,
    "ROI_BOX_HEAD.POOLER_SAMPLING_RATIO": 2,
    "ROI_BOX_HEAD.CLS_AGNOSTIC_BBOX_REG": True,
    "ROI_MASK_HEAD.NUM_CONV": 4,
    "ROI_MASK_HEAD.CONV_DIM": 96,
    "ROI_MASK_HEAD.NORM": "BN",
    "ROI_MASK_HEAD.POOLER_RESOLUTION": 28,
    "ROI_MASK_HEAD.POOLER_SAMPLING_RATIO": 2,
}


def mask_network(settings: Mapping[str, object] = _SETTINGS) -> Any:
    from detectron2.config import get_cfg
    from detectron2.modeling import build_model

    config = get_cfg()
    config.MODEL.DEVICE, config.MODEL.MASK_ON = "cpu", True
    config.MODEL.merge_from_list([item for pair in settings.items() for item in pair])
    return build_model(config)
