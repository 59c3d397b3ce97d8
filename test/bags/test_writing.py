import errno
import os

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from bag_support import TYPES, image, new, read_bag
from tandem.bags import writer
from tandem.bags.reader import Bag
from tandem.bags.recording import Recording
from tandem.bags.topics import IMAGE, Message, Topic
from tandem.bags.writer import BagWriter
from tandem.errors import TandemError

CAMERA, NUMBER = Topic("/camera", IMAGE), Topic("/number", "std_msgs/msg/Int32")


def batch(step):
    """A frame of 10 kB that does not compress, and a number, at 10 a second."""
    noise = np.random.default_rng(step).integers(256, size=(100, 100), dtype=np.uint8)
    messages = {CAMERA: image(step, noise), NUMBER: new("std_msgs/Int32", step)}
    return [
        Message(topic, step * 10**8, bytes(TYPES.serialize_cdr(message, topic.kind)))
        for topic, message in messages.items()
    ]


def numbers(path):
    """As three readers agree on them."""
    found = [message.data for message in read_bag(path).get("/number", [])]
    with AnyReader([path]) as reader:
        assert sum(one.topic == "/number" for one, *_ in reader.messages()) == len(found)
    with Bag(path) as bag:
        assert [bag.decode(message).data for message in bag.messages(["/number"])] == found
    return found


def recorded(path, steps, limit_mb=0, rate=0):
    recording = Recording(BagWriter(path, {}), limit_mb, rate, blocking=True)
    for step in range(steps):
        recording.add(batch(step))
    recording.close()
    return recording


def test_it_opens_after_every_batch_and_has_an_index_at_the_end(tmp_path):
    bag = BagWriter(tmp_path / "run.mcap", {"tandem": {"a": "b"}})
    for step in range(3):
        assert numbers(bag.path) == list(range(step))
        bag.write(batch(step))
    bag.close()
    with bag.path.open("rb") as file:
        assert make_reader(file).get_summary().statistics.message_count == 6


def test_a_bag_that_is_torn_anywhere_gives_what_is_whole(tmp_path):
    whole, torn, counts = recorded(tmp_path / "run.mcap", 5).bag.path.read_bytes(), tmp_path, []
    for size in range(30, len(whole), 1999):
        (torn := tmp_path / "torn.mcap").write_bytes(whole[:size])
        with Bag(torn) as bag:
            counts.append(len(list(bag.messages(["/number"]))))
    assert counts == sorted(counts)
    assert set(counts) == set(range(6))


def test_a_disk_that_fills_in_the_middle_of_a_write(tmp_path, monkeypatch):
    def pwrite(descriptor, data, place, real=os.pwrite):
        if place >= 40_000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(descriptor, data[: 40_000 - place], place)

    monkeypatch.setattr(os, "pwrite", pwrite)
    recording = recorded(tmp_path / "run.mcap", 9)
    assert "No space left" in recording.fault
    assert numbers(recording.bag.path) == [0, 1, 2]


def test_the_disks_last_room_is_left_free(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SPARE_BYTES", 10**18)
    monkeypatch.setattr(writer, "SPARE_SHARE", 1)
    assert "nearly full" in recorded(tmp_path / "run.mcap", 2).fault
    assert numbers(tmp_path / "run.mcap") == []


def test_near_its_limit_it_keeps_all_but_images(tmp_path):
    recording = recorded(tmp_path / "run.mcap", 100, limit_mb=0.5)
    assert "takes no more images" in recording.fault
    assert numbers(recording.bag.path) == list(range(100))
    assert 25 < len(read_bag(recording.bag.path)["/camera"]) < 45
    full = recorded(tmp_path / "full.mcap", 400, limit_mb=0.15)
    assert "has reached record_limit_mb, 0.15" in full.fault
    assert full.bag.path.stat().st_size <= 150_000


def test_a_camera_is_thinned_to_its_share(tmp_path):
    topics = read_bag(recorded(tmp_path / "run.mcap", 100, rate=0.02).bag.path)
    assert (len(topics["/camera"]), len(topics["/number"])) == (20, 100)


def test_a_recording_replaces_nothing(tmp_path):
    before = recorded(tmp_path / "run.mcap", 1).bag.path.read_bytes()
    with pytest.raises(TandemError, match="replaces nothing"):
        BagWriter(tmp_path / "run.mcap", {})
    assert (tmp_path / "run.mcap").read_bytes() == before
