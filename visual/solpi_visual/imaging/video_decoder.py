"""Index the frames of a video stream by their timestamps, and decode any of them."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from itertools import dropwhile

from av import FFmpegError, Packet, VideoFrame, VideoStream
from av.container import InputContainer

from solpi_visual.imaging.video_timeline import Timeline

_IDR = re.compile(rb"\x00\x00\x01[\x25\x45\x65]")
"""Starts an H.264 keyframe that no frame refers across."""


class Decoder:
    """Timestamps are in the stream's own units. Raises EOFError if there is no frame."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        # AVI has no display times, and FFmpeg cannot work them out for H.264.
        self._by_order = container.format.name == "avi" and stream.name == "h264"
        self._seek_points: dict[int, int] = {}
        lengths = self._scan()
        self._keyframes = sorted(self._seek_points)
        self._stamps = sorted(stamp for stamp in lengths if stamp >= self._keyframes[0])
        if not self._stamps:
            raise EOFError
        self.timeline = self._timeline(lengths[self._stamps[-1]])
        self._frames: Iterator[tuple[int, VideoFrame]] = iter(())
        self._shown: tuple[int, VideoFrame] | None = None

    def _scan(self) -> dict[int, int | None]:
        """Read every packet, undecoded: the rate and length in a header may be absent or wrong."""
        lengths = {}
        for stamp, packet in self._packets():
            if packet.is_keyframe and self._can_start_at(packet):
                self._seek_points[stamp] = stamp if packet.dts is None else min(stamp, packet.dts)
            if self._seek_points and not packet.is_discard:
                lengths[stamp] = packet.duration
        return lengths

    def _can_start_at(self, keyframe: "Packet[VideoStream]") -> bool:
        """Frames can be counted from a keyframe only if all that follow it can be decoded."""
        return not (self._by_order and self._seek_points) or bool(_IDR.search(bytes(keyframe)))

    def _timeline(self, last_length: int | None) -> Timeline:
        stamps, unit = self._stamps, float(self._stream.time_base or 0)
        length = last_length or (stamps[-1] - stamps[0]) // len(stamps)
        if self._by_order:  # A player shows a frame when the decoder lets it out.
            delay = self._stream.codec_context.reorder_depth
            stamps = [*stamps, *(stamps[-1] + length * (n + 1) for n in range(delay))][delay:]
        starts = [(stamp - stamps[0]) * unit for stamp in stamps]
        return Timeline(starts, starts[-1] + length * unit)

    def _packets(self) -> Iterator[tuple[int, "Packet[VideoStream]"]]:
        for packet in self._container.demux(self._stream):
            stamp = packet.dts if self._by_order else packet.pts
            if stamp is not None and packet.size and not packet.is_corrupt:
                yield stamp, packet

    def frame(self, number: int) -> VideoFrame | None:
        """None if it is damaged. Asking in ascending order is quickest."""
        wanted = self._stamps[number]
        keyframe = self._keyframes[bisect_right(self._keyframes, wanted) - 1]
        if not (self._shown and keyframe <= self._shown[0] <= wanted):
            self._frames, self._shown = self._decoded_from(keyframe), None
        try:
            return self._advance_to(wanted)
        except FFmpegError:
            self._shown = None
            return None

    def _advance_to(self, wanted: int) -> VideoFrame | None:
        """Some packets, such as VP8's hidden references, leave the frame before on display."""
        before = self._shown
        while self._shown is None or self._shown[0] < wanted:
            before, self._shown = self._shown, next(self._frames, None)
            if self._shown is None:
                return None
        found = self._shown if self._shown[0] == wanted else before
        return found[1] if found else None

    def _decoded_from(self, keyframe: int) -> Iterator[tuple[int, VideoFrame]]:
        # Containers seek by different clocks, so aim early and pass over the packets between.
        self._container.seek(self._seek_points[keyframe], stream=self._stream)
        sent: deque[int] = deque()

        def stamped(frames: list[VideoFrame]) -> list[tuple[int, VideoFrame]]:
            return [(sent.popleft() if self._by_order else f.pts or 0, f) for f in frames]

        for stamp, packet in dropwhile(lambda pair: pair[0] != keyframe, self._packets()):
            sent.append(stamp)
            yield from stamped(self._stream.decode(packet))
        yield from stamped(self._stream.decode(None))
