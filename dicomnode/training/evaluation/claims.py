"""The papers' two claims about preprocessing, put to networks that differ in nothing else."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import box_iou

from dicomnode.methods.fused.canvas import box_round
from dicomnode.methods.published.crops import as_batch
from dicomnode.methods.published.detector import LEAST_SCORE, Detector, Thing
from dicomnode.methods.published.enhancing import Treatment, edge_chain, median, untreated
from dicomnode.methods.published.method import DETECTOR_TREATMENTS
from dicomnode.methods.published.networks import Verdict, angle_network
from dicomnode.methods.published.weights import loaded
from dicomnode.training.coco import LabelledImage, read_labels
from dicomnode.training.evaluation.matching import LEAST_OVERLAP
from dicomnode.training.published.classing import region_samples
from dicomnode.training.published.detecting import labelled_things
from dicomnode.training.published.run import COURSES, Limits, angle_course, train_missing
from dicomnode.training.published.scenes import gathered

_ANGLE_TREATMENTS = {"edge chain": edge_chain, "median filter": median, "raw": untreated}


def try_claims(
    training: Path, labels: Path, out: Path, limits: Limits, device: torch.device
) -> dict[str, dict[str, float]]:
    """Train a network for each treatment into `out`, unless it is there, and score each."""
    detectors = {part: out / part.file_name for part in DETECTOR_TREATMENTS}
    classifiers = {
        name: out / f"angle-{name.replace(' ', '-')}.safetensors" for name in _ANGLE_TREATMENTS
    }
    courses = {path: COURSES[part] for part, path in detectors.items()}
    courses |= {path: angle_course(_ANGLE_TREATMENTS[name]) for name, path in classifiers.items()}
    images = read_labels(labels)
    train_missing(courses, read_labels(training), limits, device)
    return {
        str(part): detection_figures(path, DETECTOR_TREATMENTS[part], images, device)
        for part, path in detectors.items()
    } | {
        name: angle_figures(path, _ANGLE_TREATMENTS[name], images, device)
        for name, path in classifiers.items()
    }


def detection_figures(
    weights: Path, treat: Treatment, images: Sequence[LabelledImage], device: torch.device
) -> dict[str, float]:
    detector = Detector(weights, treat, device)
    answers: dict[Thing, list[tuple[float, bool]]] = {thing: [] for thing in Thing}
    counts = dict.fromkeys(Thing, 0)
    for example in gathered(images, lambda example, _: [example]):
        unfound: dict[Thing, list[list[float]]] = {thing: [] for thing in Thing}
        for thing, points in labelled_things(example):
            unfound[thing].append(box_round(points).tolist())
            counts[thing] += 1
        for found in detector.detect(example.pixels, 0.01):
            boxes, hit = unfound[found.thing], False
            if boxes:
                overlaps = box_iou(torch.tensor([found.box.tolist()]), torch.tensor(boxes))
                if hit := bool(overlaps.max() >= LEAST_OVERLAP):
                    del boxes[int(overlaps.argmax())]
            answers[found.thing].append((found.score, hit))
    figures = {}
    for thing in (thing for thing in Thing if counts[thing]):
        scores, hits = np.reshape(sorted(answers[thing], reverse=True), (-1, 2)).T
        precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
        envelope = np.maximum.accumulate(precisions[::-1])[::-1]
        name, sure = thing.name.lower(), hits[scores > LEAST_SCORE]
        figures[f"{name}_ap50"] = float(envelope @ hits / counts[thing])
        figures[f"{name}_precision"] = float(sure.sum() / max(len(sure), 1))
        figures[f"{name}_recall"] = float(sure.sum() / counts[thing])
    return figures


def angle_figures(
    weights: Path, treat: Treatment, images: Sequence[LabelledImage], device: torch.device
) -> dict[str, float]:
    """On labelled regions. `angle_accuracy` is the paper's: narrow or wide, given a defect."""
    network, samples = loaded(angle_network(), weights, device), region_samples(images, treat)
    crops = as_batch([sample["crop"][0] for sample in samples], device)
    logits = torch.cat([network(batch) for batch in torch.split(crops, 32)]).cpu().numpy()
    truth, carved = (np.array([sample[key] for sample in samples]) for key in ("verdict", "carved"))
    defect, said = truth != Verdict.NO_DEFECT, logits.argmax(axis=1)
    right_angle = logits[:, Verdict.NARROW :].argmax(axis=1) + Verdict.NARROW == truth
    shares = {
        "angle_accuracy": right_angle[defect],
        "narrow_share": (truth == Verdict.NARROW)[defect],
        "narrow_accuracy": right_angle[truth == Verdict.NARROW],
        "wide_accuracy": right_angle[truth == Verdict.WIDE],
        "real_angle_accuracy": right_angle[defect & ~carved],
        "defect_recall": (said != Verdict.NO_DEFECT)[defect],
        "real_defect_recall": (said != Verdict.NO_DEFECT)[defect & ~carved],
        "specificity": (said == Verdict.NO_DEFECT)[~defect & ~carved],
    }
    figures = {name: float(values.mean()) for name, values in shares.items() if len(values)}
    return figures | {"defects": int(defect.sum()), "real_defects": int((defect & ~carved).sum())}
