import array

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, MultiDOFJointState
from std_msgs.msg import Float32

from scenario_support import command, nodes_of
from tandem import settings
from tandem.errors import TandemError
from tandem.nodes.images import to_camera_info, to_image
from tandem.nodes.messages import pose_of, stamp_of, to_header
from tandem.nodes.overhead.feeds import poses_of
from tandem.nodes.topics import sensor_qos
from tandem.vision.calibration import write_calibration
from vision import overhead

ARENA = overhead.arena(robots=2)
LENS = overhead.BARREL.resized(640, 480)
POSES = {"robot0": (0.3, 1.3, 0.5), "robot1": (1.2, 0.4, -2.0)}


def picture(poses=POSES, lens=LENS, **options):
    return overhead.render(overhead.View.above(lens), ARENA, poses, **options)


def assert_near(found, truth=POSES):
    assert found.keys() == truth.keys()
    assert (overhead.errors(found, truth) < (8, 2)).all()


class Camera:
    """Shows a tracker node one frame at a time."""

    def __init__(self, bench, info=None, kind=Image, topic="/overhead/image_raw"):
        self._bench, self._info, self._stamp = bench, info or to_camera_info(LENS), 0
        self._frames = bench.listen(MultiDOFJointState, "/overhead/poses")
        self._infos = bench.publisher(CameraInfo, "/overhead/camera_info")
        self._images = bench.publisher(kind, topic)

    def show(self, image):
        self._stamp += 10**9
        image = to_image(to_header(0, ""), image) if isinstance(image, np.ndarray) else image
        image.header = to_header(self._stamp, "camera")

        def send():
            self._infos.publish(self._info)
            self._images.publish(image)
            for _ in range(10):
                self._bench.spin()

        frames = self._frames
        self._bench.until(lambda: frames and stamp_of(frames[-1].header) == self._stamp, send)
        return poses_of(frames[-1])


def test_poses_the_fit_and_the_annotated_image(bench):
    bench.start("tracker", arena=ARENA)
    poses, fits = (
        bench.listen(PoseStamped, "/robot1/pose"),
        bench.listen(Float32, "/overhead/anchor_fit_mm"),
    )
    annotated, camera, image = bench.listen(Image, "/overhead/annotated"), Camera(bench), picture()
    bench.until(lambda: poses and fits and annotated, lambda: assert_near(camera.show(image)))
    assert poses[0].header.frame_id == "map"
    assert pose_of(poses[0].pose) == pytest.approx(POSES["robot1"], abs=0.03)
    assert 0 < fits[0].data < 5
    assert (annotated[0].encoding, annotated[0].width) == ("rgb8", 640)


def test_an_unseen_or_doubled_robot_gets_no_pose(bench):
    bench.start("tracker", arena=ARENA)
    camera, only_first = Camera(bench), {"robot0": POSES["robot0"]}
    assert_near(camera.show(picture()))
    assert_near(camera.show(picture(only_first)), only_first)
    assert_near(camera.show(picture(extra=[(11, (1.2, 1.2, 0.58), 0.12, 0)])), only_first)
    bench.until(lambda: "id 11 is seen 2 times" in bench.statuses().get("/tracker", ""))


def test_compressed_images_and_a_damaged_one(bench):
    bench.start("tracker", arena=ARENA, compressed=True)
    camera = Camera(bench, kind=CompressedImage, topic="/overhead/image_raw/compressed")
    assert camera.show(CompressedImage(data=array.array("B", b"junk"))) == {}
    jpeg = cv2.imencode(".jpg", picture())[1].tobytes()
    assert_near(camera.show(CompressedImage(data=array.array("B", jpeg))))


def test_rectified_images_go_by_the_projection_matrix(bench):
    bench.start("tracker", arena=ARENA, rectified=True)
    pinhole, info = overhead.lens(380, width=640, height=480), to_camera_info(LENS)
    info.p = to_camera_info(pinhole).p
    assert_near(Camera(bench, info).show(picture(lens=pinhole)))


@pytest.mark.parametrize(
    ("info", "cause"),
    [(CameraInfo(width=640, height=480), "uncalibrated"), (None, "another shape")],
)
def test_a_calibration_that_does_not_fit_is_refused(bench, info, cause):
    bench.start("tracker", arena=ARENA)
    with pytest.raises(TandemError, match=cause):
        Camera(bench, info).show(np.zeros((360, 640), np.uint8))


def test_a_follow_run_is_scored_from_a_video(bench, tmp_path):
    line = {"robot0": (0.95, 0.8, 0.0), "robot1": (0.75, 0.8, 0.0)}
    video = cv2.VideoWriter(
        str(tmp_path / "run.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (640, 480)
    )
    for frame in [cv2.cvtColor(picture(line), cv2.COLOR_GRAY2BGR)] * 10:
        video.write(frame)
    video.release()
    write_calibration(tmp_path / "lens.yaml", overhead.BARREL)
    settings.write_yaml(tmp_path / "arena.yaml", ARENA.model_dump(mode="json"))
    (tmp_path / "lab.yaml").write_text(
        "task: follow\nbackend: external\nrobots: [{name: robot0}, {name: robot1}]\n"
        "tracker: {arena: arena.yaml, calibration: lens.yaml, source: run.avi}\n"
    )
    specs = nodes_of(str(tmp_path / "lab.yaml"), speed=1)
    wanted = {spec.executable: spec.parameters for spec in specs}
    score, _, camera = (
        bench.start(name, **wanted[name]) for name in ("follow_score", "tracker", "overhead_camera")
    )
    bench.until(lambda: camera.done)
    assert score.outcome().gap_error_mm == pytest.approx(50, abs=3)
    assert score.outcome().lost == 0


def test_an_arena_that_lacks_a_robot_is_refused(tmp_path):
    settings.write_yaml(tmp_path / "arena.yaml", ARENA.model_dump(mode="json"))
    changes = {"backend": "external", "tracker": {"arena": str(tmp_path / "arena.yaml")}}
    with pytest.raises(TandemError, match="no marker for 'leader', only for robot0, robot1"):
        nodes_of("follow", changes, speed=1)


def test_the_tracked_score_of_a_simulated_follow_run_matches_the_true_one():
    result = command("run", "follow", "--seconds", 1.5, "--set", "tracker={}")
    tracked = result["tracked"]
    assert tracked["success"]
    assert tracked["scored"] == tracked["frames"] > 20
    assert tracked["gap_error_mm"] == pytest.approx(result["gap_error_mm"], abs=0.5)


def test_the_trainer_takes_its_reward_from_tracked_poses(bench, tmp_path):
    changes = {"tracker": {}, "training": {"out": str(tmp_path)}}
    specs = nodes_of("train", changes)
    nodes = {
        spec.executable: bench.start(spec.executable, spec.namespace, **spec.parameters)
        for spec in specs
        if not spec.launch_only
    }
    bench.until(lambda: nodes["simulator"].steps > 10)
    assert bench.statuses()["/follower/follow_trainer"] == "learning"
    publishers = bench.probe.get_publishers_info_by_topic("/follower/pose")
    assert [publisher.node_name for publisher in publishers] == ["tracker"]


def test_the_tracker_takes_images_as_reliably_as_they_are_offered(bench):
    bench.start("tracker", arena=ARENA)
    for reliable in True, False:
        offer = sensor_qos(reliable)
        publisher = bench.probe.create_publisher(Image, "/overhead/image_raw", offer)
        bench.until(
            lambda offer=offer: (
                [
                    info.qos_profile.reliability
                    for info in bench.probe.get_subscriptions_info_by_topic("/overhead/image_raw")
                ]
                == [offer.reliability]
            )
        )
        bench.probe.destroy_publisher(publisher)
