"""Bags that were killed, played, converted or made to unpack to gigabytes."""

import shutil
import sqlite3
import struct
import tracemalloc
import zlib

import lz4.frame
import numpy as np
import pytest
import zstandard
from mcap.data_stream import RecordBuilder
from mcap.records import Chunk, Header
from mcap.writer import MCAP0_MAGIC, CompressionType, IndexType, Writer
from rosbags.rosbag2 import CompressionMode
from rosbags.typesys import Stores, get_typestore

from bag_support import START, TYPES, header, new, write_bag
from tandem.bags import mcap_file, sqlite_file, unpacking
from tandem.bags.reader import Bag
from tandem.errors import TandemError
from tandem.vision.video.footage import open_frames

INT, PICTURE = "std_msgs/msg/Int32", "sensor_msgs/msg/CompressedImage"


def counting(folder, values, storage="SQLITE3", compression=None):
    topics = {"/number": [new("std_msgs/Int32", value) for value in values]}
    return write_bag(folder, topics, storage, compression)


def numbers(path):
    with Bag(path) as bag:
        return [bag.decode(message).data for message in bag.messages(["/number"])]


def write_mcap(path, kind, messages, encoding="cdr", topic="/number", **options):
    """`messages` are each a time and its bytes."""
    with path.open("wb") as file:
        writer = Writer(file, **options)
        writer.start()
        channel = writer.register_channel(topic, encoding, writer.register_schema(kind, "x", b""))
        for time, data in messages:
            writer.add_message(channel, time, data, time)
        writer.finish()
    return path


def number(value):
    return bytes(TYPES.serialize_cdr(new("std_msgs/Int32", value), INT))


def test_messages_that_a_killed_recorder_left_in_the_journal(tmp_path):
    [file] = counting(tmp_path / "live", [0, 1]).glob("*.db3")
    recorder = sqlite3.connect(file, isolation_level=None)
    recorder.execute("PRAGMA journal_mode=WAL")
    insert = "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)"
    recorder.execute(insert, (START + 10**9, number(2)))
    killed = shutil.copytree(file.parent, tmp_path / "what? 100% #1")
    recorder.close()
    before = {path: path.read_bytes() for path in killed.iterdir()}
    assert numbers(killed) == numbers(killed / file.name) == [0, 1, 2]
    assert {path: path.read_bytes() for path in killed.iterdir()} == before


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_a_part_that_is_there_twice_is_read_once(storage, tmp_path):
    folder = counting(tmp_path / "bag", range(3), storage, CompressionMode.FILE)
    [packed] = folder.glob("*.zstd")
    plain = zstandard.open(packed).read()
    for unpacked in plain[:100], plain:
        packed.with_suffix("").write_bytes(unpacked)
        assert numbers(folder) == [0, 1, 2]
    packed.write_bytes(packed.read_bytes()[:50])
    (folder / f"copy of {packed.stem}").write_bytes(plain)
    (folder / f"._{packed.stem}").write_bytes(b"\0\5\26\7")
    assert numbers(folder / "metadata.yaml") == [0, 1, 2]


def test_a_part_that_is_spoilt_is_named_and_the_others_are_read(tmp_path, caplog):
    folder = counting(tmp_path / "bag", range(3))
    [sound] = folder.glob("*.db3")
    (folder / "bag_1.db3").touch()
    (folder / "bag_2.db3").write_bytes(sound.read_bytes()[:5000])
    assert numbers(folder) == [0, 1, 2]
    assert "bag_1.db3 as a ROS 2 bag: it is empty" in caplog.text
    assert ".recover" in caplog.text


@pytest.mark.parametrize(
    "options",
    [
        {"use_chunking": False},
        {"chunk_size": 100, "compression": CompressionType.LZ4},
        {"chunk_size": 100, "index_types": IndexType.CHUNK},
        {"chunk_size": 100, "use_statistics": False, "repeat_channels": False},
    ],
)
def test_any_layout_of_mcap_gives_its_messages_in_order(options, tmp_path):
    times = np.random.default_rng(0).permutation(40).tolist()
    path = write_mcap(tmp_path / "a.mcap", INT, [(t, number(t)) for t in times], **options)
    assert numbers(path) == list(range(40))
    with Bag(path) as bag:
        assert [message.time for message in bag.messages(["/number"], 7, 9)] == [7, 8]


def test_a_damaged_chunk_spoils_no_other(tmp_path, caplog):
    messages = [(time, number(1000 + time)) for time in range(5)]
    options = {"chunk_size": 1, "compression": CompressionType.NONE}
    path = write_mcap(tmp_path / "a.mcap", INT, messages, **options)
    path.write_bytes(path.read_bytes().replace(number(1002), number(7)))
    assert numbers(path) == [1000, 1001, 1003, 1004]
    assert "damaged" in caplog.text


def test_messages_of_ros_1_and_of_other_systems(tmp_path):
    ros1 = get_typestore(Stores.ROS1_NOETIC)
    data = bytes(ros1.serialize_ros1(ros1.types[INT](7), INT))
    assert numbers(write_mcap(tmp_path / "a.mcap", "std_msgs/Int32", [(1, data)], "ros1")) == [7]
    other = write_mcap(tmp_path / "b.mcap", "foxglove.RawImage", [(1, b"x")], "protobuf")
    with pytest.raises(TandemError, match=r"foxglove\.RawImage, protobuf"):
        open_frames(other)


@pytest.fixture
def _small_limits(monkeypatch):
    """A twentieth of the real ones. Nothing may take much more memory than that."""
    for module in unpacking, mcap_file, sqlite_file:
        monkeypatch.setattr(module, "MAX_BYTES", 10**7)
    monkeypatch.setattr(mcap_file, "MAX_OVERLAPPING_BYTES", 10**7)
    monkeypatch.setattr(mcap_file, "MAX_CHUNK_RECORDS", 10**4)
    tracemalloc.start()
    yield
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6 * 10**7


def zeros(megabytes, compression="zstd"):
    """Many frames, of which none states the whole size."""
    compress = zstandard.compress if compression == "zstd" else lz4.frame.compress
    return compress(bytes(10**6)) * megabytes


def refused(path):
    with pytest.raises(TandemError, match=rf"{path.name}.* over the limit"):
        list(open_frames(path))


@pytest.mark.usefixtures("_small_limits")
class TestWhatUnpacksToGigabytesIsRefused:
    def test_a_message(self, tmp_path):
        path = write_mcap(tmp_path / "a.mcap", PICTURE, [(1, zeros(4000))])
        assert path.stat().st_size < 2000
        refused(path)

    @pytest.mark.parametrize("compression", ["zstd", "lz4"])
    @pytest.mark.parametrize("stated", [100, 4 * 10**9])
    def test_a_chunk_whatever_size_it_states(self, compression, stated, tmp_path):
        records = RecordBuilder()
        Header("ros2", "").write(records)
        Chunk(compression, zeros(400, compression), 1, 1, 0, stated).write(records)
        (tmp_path / "a.mcap").write_bytes(MCAP0_MAGIC + records.end())
        refused(tmp_path / "a.mcap")

    def test_a_chunk_of_countless_records(self, tmp_path):
        refused(write_mcap(tmp_path / "a.mcap", PICTURE, [(1, b"")] * 11_000))

    def test_chunks_that_all_cover_one_time(self, tmp_path):
        messages = [(1, b""), (2, bytes(2 * 10**6))] * 50
        refused(write_mcap(tmp_path / "a.mcap", PICTURE, messages))

    def test_a_whole_file(self, tmp_path, monkeypatch):
        monkeypatch.setattr(unpacking, "MAX_FILE_RATIO", 50)
        (tmp_path / "a.db3.zstd").write_bytes(zeros(4000))
        refused(tmp_path / "a.db3.zstd")

    def test_a_row_of_a_database(self, tmp_path):
        [file] = counting(tmp_path / "bag", [0]).glob("*.db3")
        database = sqlite3.connect(file, isolation_level=None)
        database.execute("UPDATE messages SET data = zeroblob(11000000)")
        database.close()
        refused(file)

    @pytest.mark.parametrize("side", [8000, 30_000])
    def test_a_png(self, side, tmp_path):
        def block(body):
            return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

        size = block(b"IHDR" + struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
        png = b"\x89PNG\r\n\x1a\n" + size + block(b"IDAT" + zlib.compress(bytes(10**6)))
        image = new("sensor_msgs/CompressedImage", header(1), "png", np.frombuffer(png, np.uint8))
        refused(write_bag(tmp_path / "bag", {"/image": [image]}))
