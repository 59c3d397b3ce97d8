"""Video files, and the video streams in bags, as FFmpeg decodes them through PyAV."""

import heapq
import itertools
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.format import Flags

from tandem.errors import TandemError
from tandem.util.files import identify
from tandem.vision.pixels import MAX_PIXELS, HugeImageError

DEFAULT_FPS = 30.0
_LIMITS = {"max_pixels": str(MAX_PIXELS)}
_CONVERSION = "`ffmpeg -i FILE -c:v libx264 NEW.mp4`"
_log = logging.getLogger(__name__)


class VideoFile:
    """Its frames are in the sensor's rows, whichever way up the file says to show them."""

    quarter_turns = 0
    """Anticlockwise, to show a frame upright. It is known from the first frame on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        found = identify(path)
        not_a_video = TandemError(
            f"{path} is not an image or a video: it is {found}; give PNG, JPEG, MP4 or AVI"
        )
        if found == "text":  # FFmpeg would draw it, or open whatever it lists
            raise not_a_video
        try:
            # An absolute path, so that FFmpeg cannot take the start of a name for a protocol.
            self._container = av.open(
                str(path.absolute()), options=_LIMITS, metadata_errors="replace"
            )
        except av.FFmpegError as error:
            if found == "a video":
                raise TandemError(
                    f"{path} is a video that is cut short or damaged; copy or record it again"
                ) from error
            raise not_a_video from error
        if not (stream := self._container.streams.best("video")):
            self.close()
            raise TandemError(f"{path} has no video in it, or is cut short; give a whole video")
        assert isinstance(stream, av.VideoStream)
        self._stream = stream
        self._timed = not self._container.format.flags & Flags.no_timestamps.value  # type: ignore[operator]
        rate = (stream.average_rate if self._timed else None) or stream.guessed_rate
        self.fps = float(rate or DEFAULT_FPS)

    def frames(self) -> Iterator[tuple[np.ndarray, float]]:
        """Each in RGB, with its time in seconds."""
        if not (codec := self._stream.codec_context):
            raise TandemError(
                f"{self._path} is in a codec that FFmpeg cannot decode; export it as H.264 in MP4"
            )
        if codec.width * codec.height > MAX_PIXELS:
            raise HugeImageError(self._path)
        if not self._timed:
            _log.warning(
                "%s has no timestamps, so its frames are taken to come at %g a second; for another "
                "rate, use `ffmpeg -r RATE -i FILE -c copy NEW.mp4`",
                self._path,
                self.fps,
            )
        seconds = None
        for frame in _decode(codec, self._packets(), str(self._path)):
            if seconds is None:
                self.quarter_turns = round(frame.rotation / 90) % 4
            if self._timed and frame.pts is not None and self._stream.time_base:
                seconds = float(frame.pts * self._stream.time_base)
            else:
                seconds = 0.0 if seconds is None else seconds + 1 / self.fps
            yield frame.to_ndarray(format="rgb24"), seconds

    def close(self) -> None:
        self._container.close()

    def _packets(self) -> Iterator[av.Packet]:
        count = 0
        with suppress(av.FFmpegError):
            for packet in self._container.demux(self._stream):
                if packet.size:
                    count += 1
                    yield packet
        # An AVI file counts the frames that its recorder dropped too.
        if count < self._stream.frames and self._container.format.name != "avi":
            _log.warning(
                "%s is cut short: it has %d of %d frames", self._path, count, self._stream.frames
            )


def decode_stream(
    codec_name: str, packets: Iterable[tuple[bytes, int]], source: str
) -> Iterator[tuple[np.ndarray, int]]:
    """RGB frames with their times, from a camera's packets with theirs."""
    pending: list[int] = []

    def timed() -> Iterator[av.Packet]:
        for data, time in packets:
            packet = av.Packet(data)
            packet.pts = time
            heapq.heappush(pending, time)
            yield packet

    codec = av.CodecContext.create(codec_name, "r")
    assert isinstance(codec, av.VideoCodecContext)
    for index, frame in enumerate(_decode(codec, timed(), source)):
        # B-frames are sent out of order, and many cameras stamp packets as they send them.
        if index == 0 or not codec.has_b_frames:
            while pending[1:] and pending[0] < (frame.pts or 0):  # those that gave no frame
                heapq.heappop(pending)
        if pending:
            yield frame.to_ndarray(format="rgb24"), heapq.heappop(pending)


def _decode(
    codec: av.VideoCodecContext, packets: Iterable[av.Packet], source: str
) -> Iterator[av.VideoFrame]:
    """A stream that was joined midway cannot be decoded until its next key frame."""
    codec.options |= _LIMITS
    decoded = skipped = 0
    for packet in itertools.chain(packets, [None]):  # the last brings out the frames held back
        try:
            frames = codec.decode(packet)
        except av.FFmpegError:
            skipped += 1
            continue
        decoded += len(frames)
        yield from frames
    if not decoded:
        raise TandemError(
            f"{source}: no frame of the codec {codec.name} could be decoded; it may be damaged, "
            f"lack a key frame or be over {MAX_PIXELS / 1e6:g} megapixels. Try {_CONVERSION}"
        )
    if skipped:
        _log.warning("%s: %d frames could not be decoded, and were skipped", source, skipped)
