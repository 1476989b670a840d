import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image as Pillow

from helpers import speckled
from solpi import InputError
from solpi_visual import frames
from solpi_visual.imaging import video_file

UNEVEN = [0, 6000, *range(6040, 7000, 40), 8000, 8040, 9500, 10_000]
B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:keyint=7:scenecut=0"}
OPEN_GOP = {"x264-params": B_FRAMES["x264-params"] + ":open-gop=1"}


def numbered(number):
    """The number in binary, as eight stripes that survive any codec."""
    bits = np.unpackbits(np.uint8(number)) * 255
    return Pillow.fromarray(np.tile(bits.repeat(8), (48, 1))).convert("RGB")


def number_in(picture):
    return int(np.packbits(np.asarray(picture.convert("L"))[24, 4::8] > 127)[0])


def record(name, stamps, codec="libx264", options=None, muxing=None, prepare=None, **more):
    """Frame n appears at `stamps[n]`, which is in milliseconds unless `unit` says otherwise."""
    unit, draw = more.pop("unit", Fraction(1, 1000)), more.pop("draw", numbered)
    with av.open(name, "w", container_options=muxing) as file:
        stream = file.add_stream(codec, more.pop("rate", 25), options, time_base=unit)
        stream.width, stream.height = draw(0).size
        for key, value in ({"time_base": unit} | more).items():
            setattr(stream.codec_context, key, value)
        if prepare:
            prepare(file, stream)
        for number, stamp in enumerate(stamps):
            frame = av.VideoFrame.from_image(draw(number)).reformat(
                format=stream.pix_fmt,
                dst_colorspace="itu709" if more.get("colorspace") == 1 else None,
                dst_color_range=more.get("color_range"),
            )
            frame.pts, frame.time_base, frame.pict_type = stamp, unit, 0
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return name


def shown(name, times):
    with video_file.opened(Path(name)) as video:
        return [number_in(video.at(time)) for time in times]


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("v.mp4", {"options": B_FRAMES}),
        ("v.mp4", {"options": OPEN_GOP}),
        ("v.mp4", {"options": B_FRAMES, "muxing": {"movflags": "frag_keyframe+empty_moov"}}),
        ("v.mov", {"codec": "libx265", "options": {"x265-params": "keyint=8:log-level=none"}}),
        ("v.mkv", {"options": OPEN_GOP}),
        ("v.webm", {"codec": "libvpx", "gop_size": 8, "muxing": {"live": "1"}}),
        ("v.avi", {"codec": "mpeg4", "unit": Fraction(1, 50)}),
        ("v.avi", {"codec": "mjpeg", "pix_fmt": "yuvj420p", "unit": Fraction(1, 50)}),
        ("v.gif", {"codec": "gif", "pix_fmt": "rgb8"}),
    ],
    ids=["mp4", "open gop", "fragments", "hevc", "mkv", "no cues", "avi", "mjpeg", "gif"],
)
def test_the_frame_at_a_time_is_the_one_on_display(name, how):
    unit = how.get("unit", Fraction(1, 1000))
    record(name, [int(Fraction(ms, 1000) / unit) for ms in UNEVEN], **how)
    starts, numbers = [ms / 1000 for ms in UNEVEN], list(range(len(UNEVEN)))
    assert shown(name, starts) == numbers
    assert shown(name, [start - 0.005 for start in starts[:0:-1]]) == numbers[-2::-1]
    assert frames(name).duration == pytest.approx(10, abs=0.6)
    with pytest.raises(InputError, match=r"is at 10\.000 s"):
        frames(name, at=11)


@pytest.mark.parametrize(
    "how", [{"options": B_FRAMES}, {"options": OPEN_GOP}, {"codec": "mpeg4", "max_b_frames": 2}]
)
def test_b_frames_in_an_avi_come_in_display_order(how):
    record("v.avi", range(30), unit=Fraction(1, 25), **how)
    assert shown("v.avi", [n / 25 for n in range(30)][::-1]) == list(range(30))[::-1]


def test_an_avi_with_b_frames_keeps_its_pauses():
    record("v.avi", [ms // 20 for ms in UNEVEN], unit=Fraction(1, 50), options=B_FRAMES)
    assert shown("v.avi", [5, 6, 7.5, 8]) == [0, 1, 25, 26]


def test_a_damaged_frame_is_refused_and_the_rest_are_read():
    data = bytearray(Path(record("v.mp4", range(0, 2000, 40), options=B_FRAMES)).read_bytes())
    with av.open("v.mp4") as file:
        start = next(packet.pos for packet in file.demux() if packet.pts * packet.time_base == 1)
    data[start : start + 4] = b"\xff" * 4
    Path("v.mp4").write_bytes(data)
    with pytest.raises(InputError, match="damaged at 1 s"):
        shown("v.mp4", [1])
    assert shown("v.mp4", [0.2, 1.8]) == [5, 45]


@pytest.mark.parametrize(
    ("name", "start", "first"), [("v.mp4", 5000, 0), ("v.mkv", 5000, 0), ("v.mp4", -120, 3)]
)
def test_times_count_from_the_first_frame_that_is_shown(name, start, first):
    record(name, range(start, start + 800, 40), options=B_FRAMES)
    assert shown(name, [0.4, 0, 0.04]) == [first + 10, first, first + 1]


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv"])
@pytest.mark.parametrize("rate", [Fraction(30), Fraction(30_000, 1001), Fraction(240)])
def test_a_time_rounded_to_three_decimals_names_its_frame(name, rate):
    record(name, range(7, 67), unit=1 / rate, rate=rate)
    assert shown(name, [round(n / float(rate), 3) for n in range(60)]) == list(range(60))


def test_sound_that_outlasts_the_picture_adds_no_frames():
    def add_sound(file, stream):
        sound = file.add_stream("pcm_s16le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 40_000), np.int16), layout="mono")
        silence.rate, silence.pts = 8000, 0
        file.mux(sound.encode(silence))

    record("v.mkv", range(0, 1000, 40), prepare=add_sound)
    assert (frames("v.mkv").duration, shown("v.mkv", [0.99])) == (1, [24])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_phones_video_is_turned_upright(degrees, mirrored):
    def turn(file, stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    record("v.mov", [0], "png", pix_fmt="rgb24", prepare=turn, draw=lambda n: speckled())
    upright = speckled().rotate(degrees, expand=True)
    upright = upright.transpose(Pillow.Transpose.FLIP_LEFT_RIGHT) if mirrored else upright
    found = frames("v.mov", at=0)
    assert (found.size, found.picture.tobytes()) == (upright.size, upright.tobytes())


def test_pixels_that_are_not_square_are_stretched():
    found = frames(record("v.mp4", [0], sample_aspect_ratio=Fraction(3, 2)), at=0)
    assert found.size == found.picture.size == (96, 48)


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize("colorspace", [1, 6], ids=["bt709", "bt601"])
def test_colours_follow_the_stated_range_and_matrix(pix_fmt, color_range, colorspace):
    colour = Pillow.new("RGB", (64, 48), (30, 200, 90))
    tags = {"pix_fmt": pix_fmt, "color_range": color_range, "colorspace": colorspace}
    record("v.mp4", [0], options={"qp": "0"}, draw=lambda n: colour, **tags)
    assert frames("v.mp4", at=0).picture.getpixel((9, 9)) == pytest.approx((30, 200, 90), abs=2)


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("v.mp4", {"muxing": {"movflags": "faststart"}}),
        ("v.mkv", {}),
        ("v.avi", {"codec": "mpeg4"}),
        ("v.gif", {"codec": "gif", "pix_fmt": "rgb8"}),
    ],
)
def test_a_truncated_video_is_read_as_far_as_it_goes(name, how):
    record(name, range(200), unit=Fraction(1, 25), **how)
    os.truncate(name, Path(name).stat().st_size * 3 // 4)
    sheet = frames(name)
    assert 1 < sheet.duration < 8
    assert shown(name, sheet.times) == [round(time * 25) for time in sheet.times]
    os.truncate(name, 20)
    with pytest.raises(InputError, match="damaged"):
        frames(name)


@pytest.mark.parametrize("start", ["", "\0\0\0\x08wide"])
@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile v.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nv.mp4\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(write, start, playlist):
    record("v.mp4", [0, 40])
    with pytest.raises(InputError, match=r"not a video|damaged"):
        frames(write("list.m3u8", start + playlist))


def test_a_frame_over_the_pixel_limit_is_refused(write):
    data = Path(record("v.gif", [0], "gif", pix_fmt="rgb8")).read_bytes()
    with pytest.raises(InputError, match="more than 80,000,000 pixels"):
        frames(write("huge.gif", data[:6] + (9000).to_bytes(2, "little") * 2 + data[10:]))


def test_the_sheet_has_a_frame_that_is_held_among_many_brief_ones():
    def draw(number):
        return numbered(15 if number == 101 else 240)

    record("v.mp4", [40 * n + 60_000 * (n > 101) for n in range(240)], draw=draw)
    assert 4.04 in frames("v.mp4").times
