"""A published method by its name."""

from dicomnode.methods.published.keypoint_cnn import KeypointCnn
from dicomnode.methods.published.method import Published
from dicomnode.methods.published.yolo_edges import YoloEdges
from dicomnode.methods.published.yolo_efficientnet import YoloEfficientNet
from dicomnode.methods.published.yolo_maskrcnn import YoloMaskRcnn

CLASSES: dict[str, type[Published]] = {
    "yolo-maskrcnn": YoloMaskRcnn,
    "keypoint-cnn": KeypointCnn,
    "yolo-efficientnet": YoloEfficientNet,
    "yolo-edges": YoloEdges,
}
