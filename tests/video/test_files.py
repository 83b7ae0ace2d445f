"""Video files as cameras and editors write them, and as bad days leave them."""

import os

import av
import cv2
import numpy as np
import pytest

from edgecaps.core.errors import InputError
from edgecaps.runtime import FrameResult, Pipeline, Problem, SignEvent
from edgecaps.runtime.events import Frame
from edgecaps.runtime.sources.boxes.regions import FixedRegions
from edgecaps.runtime.sources.video_file import Video
from tests.support import KEEP_RIGHT, LIMIT_50, STOP, edgecaps, ffmpeg, records, save, save_video, scene, start

COUNT, FPS = 60, 10
ROAD = scene([(KEEP_RIGHT, 200, 40, 60)])
H264 = ("-c:v", "libx264", "-g", 10, "-sc_threshold", 0, "-crf", 14, "-pix_fmt", "yuv420p")
ENCODINGS = {
    "h264.mp4": (*H264, "-movflags", "faststart"),
    "fragmented.mp4": (*H264, "-movflags", "frag_keyframe+empty_moov"),
    "h264.mkv": (*H264, "-cluster_time_limit", 500),
    "h264.ts": H264,
    "h264.avi": H264,
    "hevc.mov": ("-c:v", "libx265", "-x265-params", "keyint=10:log-level=none", "-crf", 14, "-movflags", "faststart"),
    "vp9.webm": ("-c:v", "libvpx-vp9", "-g", 10, "-deadline", "realtime", "-b:v", "600k", "-cluster_time_limit", 500),
    "mjpeg.avi": ("-c:v", "mjpeg", "-q:v", 3),
    "mpeg4.mp4": ("-c:v", "mpeg4", "-g", 10, "-q:v", 3, "-bf", 2, "-movflags", "faststart"),
}


def numbered(number):
    picture = cv2.add(scene([], (192, 128)), np.random.default_rng(number).integers(0, 12, (128, 192, 3), np.uint8))
    picture[:32] = np.repeat([40 + 170 * (number >> bit & 1) for bit in range(6)], 32)[:, None]
    return picture


def number_shown(frame):
    return sum(int(frame.image_bgr[16, 16 + 32 * bit, 1] > 127) << bit for bit in range(6))


def read(path, read_ahead=False):
    with Video(path, read_ahead) as video:
        readings = list(video)
    return [r for r in readings if isinstance(r, Frame)], [r.message for r in readings if not isinstance(r, Frame)]


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    return save_video(tmp_path_factory.mktemp("master") / "master.avi", [numbered(n) for n in range(COUNT)], FPS)


@pytest.fixture(scope="module", params=ENCODINGS)
def encoded(request, master):
    return ffmpeg("-i", master, *ENCODINGS[request.param], master.with_name(request.param))


def packets(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize("read_ahead", [False, True])
def test_a_whole_file_gives_every_frame_at_its_time_and_no_complaint(encoded, read_ahead):
    frames, faults = read(encoded, read_ahead)
    assert ([(frame.number, number_shown(frame)) for frame in frames], faults) == ([(n, n) for n in range(COUNT)], [])
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(COUNT) / FPS, atol=1e-3)


def test_a_hole_is_reported_and_the_frames_after_it_keep_their_place(encoded, tmp_path):
    data, places = bytearray(encoded.read_bytes()), packets(encoded)
    first, last = places[23][0] + places[23][1] // 2, places[25][0] + places[25][1] // 2
    data[first:last] = bytes(last - first)
    (path := tmp_path / encoded.name).write_bytes(data)
    frames, faults = read(path)
    assert faults and "damaged" in faults[0]
    assert [(frame.number, number_shown(frame)) for frame in frames[-20:]] == [(n, n) for n in range(40, COUNT)]
    assert len(frames) >= COUNT - 12


@pytest.mark.parametrize("within_packet", [0, 0.5])
def test_a_file_that_is_cut_off_says_so(encoded, tmp_path, within_packet):
    if encoded.suffix == ".ts" and not within_packet:
        pytest.skip("a transport stream that ends between two frames is a whole one")
    position, size = packets(encoded)[33]
    (path := tmp_path / encoded.name).write_bytes(encoded.read_bytes()[: position + int(size * within_packet)])
    frames, faults = read(path)
    assert 28 <= len(frames) <= 34 and faults


EDITS = {
    "trimmed.mp4": ("-ss", 1.55, "-i", "{}", "-t", 2.2, "-c", "copy"),
    "trimmed.mkv": ("-ss", 1.55, "-i", "{}", "-t", 2.2, "-c", "copy"),
    "between keyframes.ts": ("-i", "{}", "-ss", 1.55, "-copyinkf", "-c", "copy"),
    "longer sound.mkv": ("-i", "{}", "-f", "lavfi", "-t", 9, "-i", "sine", "-c:v", "copy"),
    "longer sound.avi": ("-i", "{}", "-f", "lavfi", "-t", 9, "-i", "sine", "-c:v", "mjpeg"),
    "varying rate.mp4": ("-i", "{}", "-vf", "select='lt(mod(n,17),9)'", "-vsync", "vfr"),
    "varying rate.avi": ("-i", "{}", "-vf", "select='lt(mod(n,17),9)'", "-vsync", "vfr"),
    "open gop.mp4": ("-i", "{}", "-x264-params", "open-gop=1:keyint=10"),
    "raw.h264": ("-i", "{}", "-c", "copy"),
    "live.mkv": ("-i", "{}", "-c", "copy", "-live", 1),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_file_is_never_called_damaged(master, tmp_path, name):
    whole = ffmpeg("-i", master, *H264, tmp_path / "whole.mp4")
    frames, faults = read(ffmpeg(*(str(word).format(whole) for word in EDITS[name]), tmp_path / name))
    assert (faults, [frame.number for frame in frames]) == ([], list(range(len(frames))))
    assert len(frames) >= 20 and (np.diff([frame.time_s for frame in frames]) > 0).all()


def test_transport_streams_that_were_joined_are_whole_and_their_time_goes_on(master, tmp_path):
    part = ffmpeg("-i", master, *H264, tmp_path / "part.ts").read_bytes()
    (tmp_path / "joined.ts").write_bytes(part * 2)
    frames, faults = read(tmp_path / "joined.ts")
    assert faults == []
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(2 * COUNT) / FPS, atol=1e-3)


def test_thousands_of_packets_of_another_track_between_two_frames_do_not_end_it(master, tmp_path):
    sound = ("-f", "lavfi", "-t", 2, "-i", "anullsrc=r=48000:cl=mono:n=1", "-c:a", "pcm_u8")
    assert len(read(ffmpeg("-i", master, *sound, "-c:v", "copy", "-t", 2, tmp_path / "a.mkv"))[0]) == 2 * FPS


def test_a_pause_is_in_the_times_the_events_and_the_saved_video(tmp_path):
    clip = save_video(tmp_path / "a.avi", [scene([(LIMIT_50, 100, 60, 60)])] * 10)
    paused = ffmpeg("-i", clip, "-vf", "setpts='PTS+gte(N,5)*60/TB'", "-vsync", "passthrough", tmp_path / "b.mkv")
    for saved in ("c.mp4", "c.mkv", "c.avi"):
        events = records(edgecaps("run", paused, "--jsonl", "-", "--save", tmp_path / saved).stdout, "sign")
        assert [(event["label"], event["time_s"]) for event in events] == [("speed limit 50", s) for s in (0.2, 60.5)]
        assert [frame.time_s for frame in read(tmp_path / saved)[0]][4:6] == pytest.approx([0.4, 60.5])


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_rotation_flag_is_applied_as_ffmpeg_applies_it(tmp_path, degrees, mirror):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", FPS, {"qmax": "2"}, width=320, height=240)
        cos, sin = round(np.cos(np.radians(degrees))), round(np.sin(np.radians(degrees)))
        container.start_encoding()
        for packet in (*stream.encode(av.VideoFrame.from_ndarray(ROAD, "bgr24")), *stream.encode(None)):
            container.mux(packet)
    data, identity = (tmp_path / "a.mp4").read_bytes(), np.array([65536, 0, 0, 0, 65536, 0, 0, 0, 2**30], ">i4")
    matrix, at = identity.copy(), data.index(identity.tobytes(), data.index(b"tkhd"))
    matrix[[0, 1, 3, 4]] = np.array([cos, sin, -sin, cos]) * ([-1, 1, -1, 1] if mirror else 1) * 65536
    (tmp_path / "a.mp4").write_bytes(data[:at] + matrix.tobytes() + data[at + 36 :])
    expected = cv2.imread(str(ffmpeg("-i", tmp_path / "a.mp4", tmp_path / "a.png")))
    assert np.abs(read(tmp_path / "a.mp4")[0][0].image_bgr.astype(int) - expected).mean() < 3


@pytest.mark.parametrize(
    ("options", "mounted"),
    [
        (("--rotate", 90), np.rot90(ROAD)),
        (("--rotate", 180), ROAD[::-1, ::-1]),
        (("--flip",), ROAD[:, ::-1]),
        (("--rotate", 270, "--flip"), np.rot90(ROAD[:, ::-1], -1)),
    ],
)
def test_a_turned_or_mirroring_camera_is_put_right(tmp_path, options, mounted):
    [frame] = records(edgecaps("run", save(tmp_path / "a.png", mounted), *options, "--jsonl", "-").stdout, "frame")
    assert (frame["size"], [sign["label"] for sign in frame["signs"]]) == ([320, 240], ["keep right"])


@pytest.mark.parametrize(
    "how", [("-vf", "scale=160:240,setsar=2"), ("-vf", "scale=160:240,setsar=1", "-aspect", "4:3")]
)
def test_pixels_that_are_not_square_lose_no_sign_and_boxes_stay_in_the_files_pixels(recogniser, tmp_path, how):
    path = ffmpeg("-i", save_video(tmp_path / "a.avi", [ROAD] * 3), *how, *H264, tmp_path / "a.mkv")
    with Video(path) as video:
        [event] = [event for event in Pipeline(video, recogniser) if isinstance(event, SignEvent)]
    assert event.prediction.class_id == KEEP_RIGHT
    np.testing.assert_allclose(event.box_xyxy, (100, 40, 130, 100), atol=4)


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_interlaced_frames_show_one_moment(tmp_path, order):
    moments = [scene([(LIMIT_50, 20 + 12 * n, 60, 60)]) for n in range(16)]
    weave = ("-vf", f"interlace={order}:lowpass=0", "-flags", "+ildct+ilme")
    frames, faults = read(ffmpeg("-i", save_video(tmp_path / "a.avi", moments, 20), *weave, *H264, tmp_path / "a.mp4"))
    assert (faults, [frame.time_s for frame in frames]) == ([], pytest.approx(np.arange(8) / 10))
    for frame in frames:
        first, second = (
            np.abs(frame.image_bgr.astype(int) - moments[2 * frame.number + n])[60:120].mean() for n in (0, 1)
        )
        assert first < second / 2


def test_colours_follow_the_files_own_matrix_and_range(tmp_path):
    red = save(tmp_path / "a.png", np.full((64, 64, 3), (30, 40, 210), np.uint8))
    tags = ("-vf", "scale=out_color_matrix=bt709:out_range=pc", "-colorspace", "bt709", "-color_range", "pc")
    frames = read(ffmpeg("-i", red, *tags, "-pix_fmt", "yuv420p10le", "-c:v", "ffv1", tmp_path / "a.mkv"))[0]
    np.testing.assert_allclose(frames[0].image_bgr[32, 32], (30, 40, 210), atol=4)


def test_a_change_of_size_keeps_each_frames_own_pixels_and_the_signs_track(recogniser, tmp_path):
    clip = save_video(tmp_path / "a.avi", [scene([(STOP, 200, 40, 60)])] * 12)
    parts = [ffmpeg("-i", clip, "-s", size, *H264, tmp_path / f"{size}.h264") for size in ("320x240", "640x480")]
    (path := tmp_path / "both.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    with Video(path) as video, Video(path) as again:
        events = list(Pipeline(video, recogniser))
        fixed = list(Pipeline(again, recogniser, FixedRegions([(194, 34, 266, 106)])))
    widths = [event.frame.image_bgr.shape[1] for event in events if isinstance(event, FrameResult)]
    assert (widths, sum(isinstance(event, SignEvent) for event in events)) == ([320] * 12 + [640] * 12, 1)
    assert ["changes from 320x240 to 640x480" in e.message for e in fixed if isinstance(e, Problem)] == [True]


@pytest.mark.parametrize("name", [os.fsdecode(b"stra\xdfe.mp4"), "12:30.mp4", "100%d.mp4"], ids=ascii)
def test_any_file_name_is_read_and_written(tmp_path, name):
    save_video(tmp_path / "a.mp4", [ROAD] * 3).rename(tmp_path / name)
    assert "keep right" in edgecaps("run", name, "--save", f"out {name}", "--jsonl", "log", cwd=tmp_path).stdout
    assert len(read(tmp_path / f"out {name}")[0]) == 3


@pytest.mark.parametrize("name", ["notes.txt", "sound.mp3"])
def test_what_is_no_video_is_refused(tmp_path, name):
    if name == "notes.txt":
        (tmp_path / name).write_text("Some words.\n" * 200)
    else:
        ffmpeg("-f", "lavfi", "-t", 1, "-i", "sine", tmp_path / name)
    with pytest.raises(InputError, match="is no video"):
        Video(tmp_path / name)


def busy_threads(video, *options, cores=None):
    confine = cores and (lambda: os.sched_setaffinity(0, cores))
    with start("run", video, "--jsonl", "-", *options, preexec_fn=confine) as process:
        process.stdout.readline()  # the pipe then fills, and holds the run where it is
        count = len(os.listdir(f"/proc/{process.pid}/task"))  # noqa: PTH208
        process.kill()
    return count


def test_one_thread_or_one_core_starts_no_pool_and_no_decoder_thread(tmp_path):
    video = ffmpeg("-loop", 1, "-i", save(tmp_path / "a.png", ROAD), "-t", 30, *H264, tmp_path / "a.mp4")
    one_core, waiting = {min(os.sched_getaffinity(0))}, 4  # for the log, the terminal, signals and ONNX Runtime
    counts = [
        busy_threads(video, "--threads", 1),
        *(busy_threads(video, *o, cores=one_core) for o in ((), ("--threads", 8))),
    ]
    assert max(counts) <= 1 + waiting


def test_a_dash_camera_s_front_track_is_read_though_the_rear_has_more_bits(master, tmp_path):
    front = save_video(tmp_path / "front.avi", [ROAD] * 5)
    enabled = ("-disposition:v:0", "default", "-disposition:v:1", "default")
    both = ffmpeg("-i", front, "-i", master, "-map", 0, "-map", 1, *H264, *enabled, tmp_path / "both.mp4")
    assert [frame.image_bgr.shape for frame in read(both)[0]] == [ROAD.shape] * 5


def test_a_stream_without_a_rate_takes_the_given_one_or_says_that_it_guesses(master, tmp_path):
    options = "log-level=none:bframes=0:vui-timing-info=0"
    raw = ffmpeg("-i", master, "-frames:v", 5, "-c:v", "libx265", "-x265-params", options, tmp_path / "road.hevc")
    frames = records(edgecaps("run", raw, "--fps", 20, "--jsonl", "-").stdout, "frame")
    assert [frame["time_s"] for frame in frames] == pytest.approx([0, 0.05, 0.1, 0.15, 0.2])
    assert "--fps" in edgecaps("run", raw).stderr
