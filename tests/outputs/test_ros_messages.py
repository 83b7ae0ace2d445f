"""What needs no ROS. tests/devices/test_ros.py runs real nodes."""

import importlib.util
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest

from edgecaps.core.errors import InputError
from edgecaps.runtime import Sign
from edgecaps.runtime.outputs.ros import Detections, detections_message
from edgecaps.runtime.sources.video.ros import image_from_message
from tests.support import STOP, crop, edgecaps

DEFINITIONS = {
    "Time": {"sec": int, "nanosec": int},
    "Header": {"stamp": "Time", "frame_id": str},
    "Point2D": {"x": float, "y": float},
    "Pose2D": {"position": "Point2D", "theta": float},
    "BoundingBox2D": {"center": "Pose2D", "size_x": float, "size_y": float},
    "ObjectHypothesis": {"class_id": str, "score": float},
    "ObjectHypothesisWithPose": {"hypothesis": "ObjectHypothesis"},
    "Detection2D": {"header": "Header", "results": list, "bbox": "BoundingBox2D", "id": str},
    "Detection2DArray": {"header": "Header", "detections": list},
}
"""The fields of vision_msgs 4 that we fill. Like a generated message, each class refuses other names and types."""


def message_class(name):
    kinds = {key: message_class(kind) if isinstance(kind, str) else kind for key, kind in DEFINITIONS[name].items()}

    def set_checked(self, key, value):
        assert type(value).__name__ == kinds[key].__name__, f"{name}.{key} is {value!r}"
        object.__setattr__(self, key, value)

    body = {key: field(default_factory=kind) for key, kind in kinds.items()}
    return dataclass(type(name, (), body | {"__annotations__": kinds, "__setattr__": set_checked}))


def test_detections_fill_the_published_fields_with_their_types(classifier):
    vision_msgs = SimpleNamespace(**{name: message_class(name) for name in DEFINITIONS})
    sign = Sign((10, 20, 40, 60), classifier.classify([crop(STOP)])[0], 7)
    message = detections_message(vision_msgs, Detections(5_000_000_123, "front", [sign]))
    [detection] = message.detections
    assert (message.header.stamp.sec, message.header.stamp.nanosec, detection.header.frame_id) == (5, 123, "front")
    centre = detection.bbox.center.position
    assert (centre.x, centre.y, detection.bbox.size_x, detection.bbox.size_y) == (25, 40, 30, 40)
    assert (detection.id, detection.results[0].hypothesis.class_id) == ("7", "stop")


def image_message(pixels, encoding):
    rows = np.pad(pixels.reshape(len(pixels), -1), ((0, 0), (0, 6)))
    height, width = pixels.shape[:2]
    return SimpleNamespace(data=rows.tobytes(), encoding=encoding, height=height, width=width, step=rows.shape[1])


def test_red_stays_red_in_every_colour_order_and_padding_is_left_out():
    red = np.full((8, 8, 3), (0, 0, 255), np.uint8)
    mosaic = np.tile(np.array([[255, 0], [0, 0]], np.uint8), (4, 4))
    for pixels, encoding in (
        (red, "bgr8"),
        (red[..., ::-1], "rgb8"),
        (mosaic, "bayer_rggb8"),
        (mosaic[::-1, ::-1], "bayer_bggr8"),
        (mosaic[::-1], "bayer_gbrg8"),
        (mosaic[:, ::-1], "bayer_grbg8"),
    ):
        np.testing.assert_array_equal(image_from_message(image_message(pixels, encoding)), red, encoding)
    with pytest.raises(InputError, match="encoding 16UC1"):
        image_from_message(image_message(red, "16UC1"))


@pytest.mark.skipif(importlib.util.find_spec("rclpy") is not None, reason="rclpy is installed")
@pytest.mark.parametrize("arguments", [("--demo", "--ros"), ("ros:/camera",)])
def test_without_rclpy_the_remedy_is_named(arguments):
    assert "setup.bash" in edgecaps("run", *arguments, status=1).stderr
