"""The only door to ultralytics, which reports usage and installs packages unless told not to."""

import os
from typing import Any

import cv2
import torch


def tasks() -> Any:
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    threads = cv2.getNumThreads()  # the import turns them off
    from ultralytics.nn import tasks as module

    cv2.setNumThreads(threads)
    return module


def detection_network(classes: int) -> torch.nn.Module:
    network: torch.nn.Module = tasks().DetectionModel("yolov8n.yaml", 1, classes, verbose=False)
    return network


def classification_network(classes: int) -> torch.nn.Module:
    network: torch.nn.Module = tasks().ClassificationModel("yolov8n-cls.yaml", 1, classes, False)
    return network
