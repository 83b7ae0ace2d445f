"""ROS bags, as the libraries of rosbags and of MCAP write them."""

import tarfile

import cv2
import numpy as np
import pytest

from edgecaps import Drive, FrameResult, InputError, Pipeline
from edgecaps.synthetic.demo.drive import DrawnDrive, Post
from tests.support import edgecaps, records

typesys = pytest.importorskip("rosbags.typesys")

DRIVE = DrawnDrive([Post("speed limit 30", 30, 3), Post("stop", 400, 3)])
PICTURES = [DRIVE.frame(number) for number in range(0, 120, 3)]
STAMPS_NS = [1_777_896_000 * 10**9 + number * 10**8 + number % 3 * 10**7 for number in range(len(PICTURES))]
KMH = 43.2


def messages(types, is_ros1, stamps_ns=STAMPS_NS):
    """Yields each topic, its type, the time of its logging and its message."""

    def make(name, *fields):
        return types.types[name.replace("/", "/msg/")](*fields)

    for picture, stamp_ns, logged_ns in zip(PICTURES, stamps_ns, STAMPS_NS, strict=True):
        header = make(
            "std_msgs/Header", *[0] * is_ros1, make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), "cam"
        )
        height, width, _ = picture.shape
        north = 49 + (logged_ns - STAMPS_NS[0]) / 1e9 * KMH / 3.6 / 111_195
        forward, still = make("geometry_msgs/Vector3", KMH / 3.6, 0, 0), make("geometry_msgs/Vector3", 0, 0, 0)
        status = make("sensor_msgs/NavSatStatus", 0, 1)
        for topic, kind, *fields in (
            ("/twist", "geometry_msgs/TwistStamped", header, make("geometry_msgs/Twist", forward, still)),
            ("/fix", "sensor_msgs/NavSatFix", header, status, north, 8.0, 0.0, np.zeros(9), 0),
            ("/map", "std_msgs/Int16", 70),
            ("/raw", "sensor_msgs/Image", header, height, width, "rgb8", 0, 3 * width, picture[..., ::-1].ravel()),
            ("/png", "sensor_msgs/CompressedImage", header, "png", cv2.imencode(".png", picture)[1].ravel()),
        ):
            yield topic, kind.replace("/", "/msg/"), logged_ns + 4 * 10**7, make(kind, *fields)


def write_bag(path, **options):
    from rosbags import rosbag1, rosbag2

    is_ros1 = path.suffix == ".bag"
    types = typesys.get_typestore(typesys.Stores.ROS1_NOETIC if is_ros1 else typesys.Stores.ROS2_HUMBLE)
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9) as writer:
        connections = {}
        for topic, kind, logged_ns, message in messages(types, is_ros1, **options):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=types)
            serialise = types.serialize_ros1 if is_ros1 else types.serialize_cdr
            writer.write(connections[topic], logged_ns, serialise(message, kind))
    return path


def write_mcap(path):
    """The MCAP project's own writer, which serialises ROS 2 messages by itself."""
    types = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
    with path.open("wb") as file, pytest.importorskip("mcap_ros2.writer").Writer(file) as writer:
        schemas = {}
        for topic, kind, logged_ns, message in messages(types, is_ros1=False):
            if topic in ("/twist", "/png"):
                if topic not in schemas:
                    schemas[topic] = writer.register_msgdef(kind, types.generate_msgdef(kind, ros_version=2)[0])
                fields = vars(message) | ({"data": message.data.tobytes()} if topic == "/png" else {})
                writer.write_message(topic, schemas[topic], fields, logged_ns)
    return path


def write_converted(path):
    types = typesys.get_typestore(typesys.Stores.ROS1_NOETIC)
    with path.open("wb") as file:
        writer = pytest.importorskip("mcap.writer").Writer(file)
        writer.start(profile="ros1")
        channels = {}
        for topic, kind, logged_ns, message in messages(types, is_ros1=True):
            if topic not in channels:
                schema = writer.register_schema(kind.replace("/msg", ""), "ros1msg", b"")
                channels[topic] = writer.register_channel(topic, "ros1", schema)
            writer.add_message(channels[topic], logged_ns, bytes(types.serialize_ros1(message, kind)), logged_ns)
        writer.finish()
    return path


def comparable(events):
    of_the_run = ("source", "captured_ns", "latency_ms", "stamp_ns", "at_ns", "latitude", "longitude")
    lines = ({key: value for key, value in event.as_json().items() if key not in of_the_run} for event in events)
    return [{key: value for key, value in line.items() if key != "frame"} for line in lines]


@pytest.mark.parametrize(
    ("write", "name", "topic"),
    [
        (write_bag, "a.bag", "/raw"),
        (write_bag, "a", "png"),
        (write_mcap, "a.mcap", None),
        (write_converted, "a.mcap", "/png"),
    ],
)
def test_a_bag_gives_the_events_of_the_same_frames_pushed_to_a_drive(tmp_path, recogniser, write, name, topic):
    drive, pushed = Drive(recogniser=recogniser), []
    for picture, stamp_ns in zip(PICTURES, STAMPS_NS, strict=True):
        time_s = (stamp_ns - STAMPS_NS[0]) / 1e9
        pushed += drive.move(time_s, KMH, 0) + drive.push(picture, time_s)
    pushed += drive.finish()
    options = {"backend": "onnxruntime", "precision": recogniser.classifier.backend.precision}
    with Pipeline.open(write(tmp_path / name), topic=topic, motion="ros:/twist", **options) as pipeline:
        events = list(pipeline)
    assert comparable(events) == comparable(pushed) and drive.limit.kmh == 30
    assert [event.frame.stamp[0] for event in events if isinstance(event, FrameResult)] == STAMPS_NS


def test_run_and_eval_take_the_fixes_and_the_map_from_a_folder_of_bags(tmp_path):
    (tmp_path / "bags").mkdir()
    bag = write_bag(tmp_path / "bags/one", stamps_ns=[0] * len(PICTURES))
    assert "--topic one of: /png, /raw" in edgecaps("run", bag, status=1).stderr
    assert (
        "one of: ros:/fix, ros:/twist" in edgecaps("run", bag, "--topic", "/raw", "--motion", "ros:/x", status=1).stderr
    )
    options = ("--topic", "/raw", "--motion", "gps", "--map", "ros:/map")
    log = edgecaps("run", tmp_path / "bags", *options, "--jsonl", "-").stdout
    assert [(line["kmh"], line["cause"]) for line in records(log, "limit")] == [(70, "map"), (30, "sign")]
    assert records(log, "passed")[0]["latitude"] == pytest.approx(49 + 30 / 111_195, abs=5e-5)
    (tmp_path / "truth.csv").write_text("time_s,sign,limit\n0,,70\n2.5,speed limit 30,30\n")
    assert "2021/1958: pass" in edgecaps("eval", "--drive", bag, "--truth", tmp_path / "truth.csv", *options).stdout


def test_a_damaged_bag_and_other_files_with_pictures_inside_are_refused(tmp_path):
    bag = write_bag(tmp_path / "a.bag")
    bag.write_bytes(bag.read_bytes()[:3_000_000])
    with pytest.raises(InputError, match="rosbag reindex"):
        Pipeline.open(bag)
    with tarfile.open(tmp_path / "pictures.tar", "w") as archive:
        for picture in PICTURES:
            cv2.imwrite(str(tmp_path / "one.jpg"), picture[:64, :64])
            archive.add(tmp_path / "one.jpg")
    (tmp_path / "notes.txt").write_text("A drive in May.\n" * 500)
    for name in ("pictures.tar", "notes.txt"):
        with pytest.raises(InputError, match="is no video"):
            Pipeline.open(tmp_path / name)
