"""One run of `dicomnode train --method NAME`: each of the method's networks in turn."""

import hashlib
import math
import pickle
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from dicomnode.batch.outputs import make_folder
from dicomnode.methods.published import enhancing
from dicomnode.methods.published.method import DETECTOR_TREATMENTS
from dicomnode.methods.published.parts import Part
from dicomnode.methods.published.weights import save_weights
from dicomnode.training.coco import LabelledImage
from dicomnode.training.progress import training_progress
from dicomnode.training.published.classing import angle_lesson
from dicomnode.training.published.detecting import detector_lesson
from dicomnode.training.published.lesson import Lesson
from dicomnode.training.published.segmenting import segmenter_lesson
from dicomnode.training.published.teeth import filter_lesson, regressor_lesson
from dicomnode.training.trainer import Report, Schedule, fit_network


@dataclass(frozen=True)
class Course:
    lesson: Callable[[Sequence[LabelledImage]], Lesson]
    schedule: Schedule


def angle_course(treat: enhancing.Treatment) -> Course:
    return Course(partial(angle_lesson, treat=treat), Schedule(800, 16, 1e-3))


COURSES = {
    **{
        part: Course(partial(detector_lesson, treat=treat), Schedule(2600, 16, 3e-3))
        for part, treat in DETECTOR_TREATMENTS.items()
    },
    Part.TOOTH_FILTER: Course(filter_lesson, Schedule(1200, 32, 2e-3)),
    Part.SEGMENTER: Course(segmenter_lesson, Schedule(4500, 4, 8e-4)),
    Part.REGRESSOR: Course(regressor_lesson, Schedule(6400, 16, 1e-3)),
    Part.ANGLE_CLASSIFIER: angle_course(enhancing.edge_chain),
}


@dataclass(frozen=True)
class Limits:
    """The user's changes to each course's schedule."""

    steps: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    minutes: float = math.inf
    seed: int = 0


def train_part(
    course: Course,
    images: Sequence[LabelledImage],
    path: Path,
    limits: Limits,
    device: torch.device,
    report: Report,
) -> None:
    started = time.monotonic()
    torch.manual_seed(limits.seed)
    lesson = course.lesson(images)
    schedule = replace(
        course.schedule,
        steps=limits.steps or course.schedule.steps,
        batch_size=limits.batch_size or course.schedule.batch_size,
        learning_rate=limits.learning_rate or course.schedule.learning_rate,
        minutes=limits.minutes - (time.monotonic() - started) / 60,
        loaders=0,
    )
    # Only the very same run resumes. The minutes are a share, which grows as other parts finish.
    run = hashlib.sha256(pickle.dumps((images, replace(limits, minutes=0)))).hexdigest()
    checkpoint = path.with_name(f"{path.stem}-{run[:12]}.checkpoint")
    network = fit_network(
        lesson.network, lesson, lesson.losses, schedule, device, checkpoint, report
    )
    save_weights(network, path)
    checkpoint.unlink(missing_ok=True)


def train_missing(
    courses: Mapping[Path, Course],
    images: Sequence[LabelledImage],
    limits: Limits,
    device: torch.device,
) -> None:
    """A file that exists is kept: methods share detectors, and a stopped run goes on from there."""
    missing = [path for path in courses if not path.exists()]
    for path in courses:
        print(f"{'Training' if path in missing else 'Keeping'} {path}", file=sys.stderr)
        if path in missing:
            make_folder(path.parent)
            share = replace(limits, minutes=limits.minutes / len(missing))
            with training_progress() as report:
                train_part(courses[path], images, path, share, device, report)
