"""COCO label files of generated radiographs."""

import json

import cv2
import numpy as np

from dicomnode.demo.generator import Scene, generate
from dicomnode.training.coco import KEYPOINTS, TOOTH_TYPES

LETTERS = {tooth_type: letter for letter, tooth_type in TOOTH_TYPES.items()}


def write_labels(folder, scenes=tuple(Scene), **options):
    images, annotations = [], []
    for number, scene in enumerate(scenes, 1):
        made = generate(scene, number, **options)
        cv2.imwrite(str(folder / f"{number}.png"), made.pixels)
        height, width = made.pixels.shape
        images.append(
            {
                "id": number,
                "file_name": f"{number}.png",
                "width": width,
                "height": height,
                "view": made.anatomy.view,
                "mesial": made.anatomy.structures[0].mesial,
                "nominal_mm_per_pixel": made.spacing_mm,
            }
        )
        for structure in made.anatomy.structures:
            ids = {"id": len(annotations) + 1, "image_id": number}
            annotations.append(ids | annotation(structure))
    categories = [{"id": 1, "name": "tooth"}, {"id": 2, "name": "implant"}]
    coco = {"categories": categories, "images": images, "annotations": annotations}
    (folder / "labels.json").write_text(json.dumps(coco))
    return folder / "labels.json"


def annotation(structure):
    sites = {site.side: site for site in structure.sites}
    points = [
        getattr(sites.get(name.split("_")[0]), name.split("_")[1], None) for name in KEYPOINTS
    ]
    return {
        "category_id": 1 if structure.kind == "tooth" else 2,
        "segmentation": [np.ravel(structure.outline).tolist()],
        "keypoints": [n for point in points for n in ((*point, 2) if point else (0, 0, 0))],
        "attributes": {"arch": structure.arch, "type": LETTERS.get(structure.tooth_type)},
    }
