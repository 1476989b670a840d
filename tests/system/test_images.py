import pytest
from PIL import Image as Pillow, ImageCms

from helpers import encoded, speckled
from solpi import InputError
from solpi.system.images import MAX_SENT_BYTES, decode, identify, sendable

RED = Pillow.new("RGB", (8, 8), "red")


def as_sent(data):
    image = identify(data)
    return sendable(image, (image.width, image.height))


@pytest.mark.parametrize(
    ("data", "pixel"),
    [
        (encoded(RED.convert("P")), (255, 0, 0)),
        (
            encoded(RED.convert("P", palette=Pillow.Palette.ADAPTIVE), transparency=0),
            (255, 0, 0, 0),
        ),
        (encoded(Pillow.new("1", (8, 8), 1)), (255, 255, 255)),
        (encoded(Pillow.new("I;16", (8, 8), 128 * 257)), (128, 128, 128)),
        (encoded(Pillow.new("I;16", (8, 8), 2570), transparency=2570), (10, 10, 10, 0)),
        (encoded(Pillow.new("I;16B", (8, 8), 2570), "TIFF"), (10, 10, 10)),
        (encoded(Pillow.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG", quality=100), (255, 0, 0)),
        (encoded(RED, "WEBP", lossless=True), (255, 0, 0)),
        (encoded(RED, "MPO", save_all=True, append_images=[RED.point(lambda v: 0)]), (254, 0, 0)),
    ],
    ids=["palette", "clear", "1-bit", "16-bit", "16-bit clear", "tiff", "cmyk", "webp", "mpo"],
)
def test_each_mode_is_shown_as_a_viewer_shows_it(data, pixel):
    assert decode(data).getpixel((3, 3)) == pixel
    sent = as_sent(data)
    assert sent.media_type in ("image/png", "image/jpeg")
    assert decode(sent.data).getpixel((3, 3)) == pytest.approx(pixel, abs=2)


def test_exif_rotation_is_applied_before_a_provider_sees_it():
    exif = Pillow.Exif()
    exif[0x0112] = 6
    data = encoded(speckled().rotate(90, expand=True), exif=exif)
    assert (identify(data).width, identify(data).height) == (64, 48)
    assert decode(as_sent(data).data).tobytes() == speckled().tobytes()


@pytest.mark.parametrize(
    "profile",
    [b"junk", ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()],
    ids=["junk", "srgb"],
)
def test_a_colour_profile_is_applied_or_ignored(profile):
    sent = decode(as_sent(encoded(RED, icc_profile=profile)).data)
    assert sent.getpixel((0, 0)) == (255, 0, 0)


def test_a_heavy_image_is_brought_under_the_byte_limit():
    sent = as_sent(encoded(speckled(1500, 1500), compress_level=0))
    assert (sent.width, len(sent.data) <= MAX_SENT_BYTES) == (1500, True)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"text", "not an image"),
        (encoded(speckled())[:500], "damaged"),
        (b"P5 20000 20000 255 ", "pixels"),
    ],
    ids=["text", "truncated", "huge"],
)
def test_bad_images_are_refused_by_name(data, message):
    with pytest.raises(InputError, match=rf"x\.png .*{message}"):
        decode(data, "x.png")
