"""Generated radiographs, as sensors would send them."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from dicomnode.demo.generator import Scene, generate
from dicomnode.dicom.wrapping import wrap

LARGE = (1562, 1168)

made = cache(generate)


def usual(number: int, **attributes: object) -> Dataset:
    """Periapicals, bitewings and implants in turn, in 8 bits."""
    picture = made(list(Scene)[number % len(Scene)], number // len(Scene) % 3)
    return wrap(picture.pixels, spacing_mm=picture.spacing_mm, **attributes)


def resized(scene: Scene, seed: int, size: tuple[int, int]) -> tuple[np.ndarray, float]:
    """The pixels and their spacing."""
    picture = made(scene, seed)
    return cv2.resize(picture.pixels, size), picture.spacing_mm * picture.pixels.shape[1] / size[0]


def large(number: int, **attributes: object) -> Dataset:
    """A bitewing from a large sensor, in 12 bits and JPEG Lossless."""
    pixels, spacing_mm = resized(Scene.BITEWING, number % 3, LARGE)
    dataset = wrap(twelve_bits(pixels), spacing_mm=spacing_mm, BitsStored=12, **attributes)
    compress(dataset)
    return dataset


def twelve_bits(pixels: np.ndarray) -> np.ndarray:
    noise = np.random.default_rng(0).integers(16, size=pixels.shape, dtype=np.uint16)
    return (pixels.astype(np.uint16) << 4) + noise


def compress(dataset: Dataset) -> None:
    frame = imagecodecs.jpeg8_encode(dataset.pixel_array, lossless=True, bitspersample=12)
    dataset.PixelData = encapsulate([bytes(frame)])
    dataset.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1


def saved(folder: Path, datasets: Sequence[Dataset]) -> list[Path]:
    folder.mkdir(exist_ok=True)
    files = [folder / f"{number:04}.dcm" for number in range(len(datasets))]
    for file, dataset in zip(files, datasets, strict=True):
        dataset.save_as(file, enforce_file_format=True)
    return files
