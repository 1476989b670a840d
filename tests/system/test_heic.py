from struct import pack

import av
import pytest
from PIL import Image as Pillow, ImageCms

from solpi import InputError
from solpi.system.images import decode, identify, in_srgb, sendable

COLOURS = [(200, 40, 40), (40, 40, 200)]


def box(kind, *fields):
    body = b"".join(fields)
    return pack(">I4s", 8 + len(body), kind) + body


def tiles(pix_fmt):
    """HEVC's configuration, and a coded 64 px tile for each colour."""
    with av.open("tiles.mp4", "w") as file:
        options = {"x265-params": "keyint=1:log-level=none:range=full:colormatrix=smpte170m"}
        stream = file.add_stream("libx265", 1, options, width=64, height=64, pix_fmt=pix_fmt)
        for colour in COLOURS:
            frame = av.VideoFrame.from_image(Pillow.new("RGB", (64, 64), colour))
            file.mux(stream.encode(frame.reformat(format=pix_fmt, dst_color_range="JPEG")))
        file.mux(stream.encode())
    with av.open("tiles.mp4") as file:
        coded = [bytes(packet) for packet in file.demux() if packet.size]
        return file.streams.video[0].codec_context.extradata, coded


def heic(pix_fmt="yuv420p", size=(120, 60), profile=b""):
    """As a phone writes it: a grid of tiles, turned clockwise both by HEIF and by EXIF."""
    (configuration, coded), exif, version = tiles(pix_fmt), Pillow.Exif(), bytes(4)
    exif[0x0112] = 6
    grid = pack(">4B2H", 0, 0, 0, 1, *size)
    items = [
        (b"grid", grid),
        *((b"hvc1", c) for c in coded),
        (b"Exif", b"\0\0\0\6" + exif.tobytes()),
    ]
    names, places, data = [], [], b""
    for number, (kind, content) in enumerate(items, 1):
        names.append(box(b"infe", pack(">B3x2H4sx", 2, number, 0, kind)))
        places.append(pack(">4H2I", number, 1, 0, 1, len(data), len(content)))
        data += content
    properties = [
        box(b"hvcC", configuration),
        *(box(b"ispe", version, pack(">2I", *each)) for each in [(64, 64), size]),
        box(b"colr", b"prof", profile or b"junk"),
        box(b"irot", b"\3"),
    ]
    owners = pack(">IH4B", 3, 1, 3, 3, 4, 0x85), *(pack(">H3B", n, 2, 0x81, 2) for n in (2, 3))
    links = box(b"dimg", pack(">4H", 1, 2, 2, 3)), box(b"cdsc", pack(">3H", 4, 1, 1))
    return box(b"ftyp", b"heic", version, b"mif1heic") + box(
        b"meta",
        version,
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", version, pack(">H", 1)),
        box(b"iinf", version, pack(">H", 4), *names),
        box(b"iref", version, *links),
        box(b"iprp", box(b"ipco", *properties), box(b"ipma", version, *owners)),
        box(b"iloc", pack(">B3x2BH", 1, 0x44, 0, 4), *places),
        box(b"idat", data),
    )


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
def test_tiles_are_joined_and_turned_once(pix_fmt):
    image = identify(heic(pix_fmt))
    picture = decode(image.data)
    assert (image.width, image.height) == picture.size == (60, 120)
    for y, colour in zip((20, 100), COLOURS, strict=True):
        assert picture.getpixel((30, y)) == pytest.approx(colour, abs=4)
    assert sendable(image, (60, 120)).media_type == "image/jpeg"


def test_the_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"gXYZ", b"rXYZ").replace(b"....", b"gXYZ")
    pixel = in_srgb(decode(heic(profile=swapped))).getpixel((30, 20))
    assert pixel == pytest.approx((40, 200, 40), abs=4)


def test_bad_files_are_refused():
    with pytest.raises(InputError, match="more than 80,000,000 pixels"):
        identify(heic(size=(9000, 9000)))
    with pytest.raises(InputError, match=r"x\.heic is"):
        decode(heic()[:-60], "x.heic")


def test_the_commands_take_it_for_an_image_and_not_a_video(solpi, write):
    write("x.heic", heic())
    assert solpi("compare", "x.heic", "x.heic").code == solpi("magnify", "x.heic").code == 0
    assert "not a video" in solpi("frames", "x.heic").err
