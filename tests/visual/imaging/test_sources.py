import pytest

from solpi import InputError
from solpi_visual import magnify


def test_an_image_over_80_million_pixels_is_refused(write):
    with pytest.raises(InputError, match="more than 80,000,000 pixels"):
        magnify(write("huge.ppm", b"P6 10000 8001 255 "))
