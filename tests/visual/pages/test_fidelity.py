"""Telling a JPEG from another rasteriser's picture."""

import cv2
import numpy as np

from solpi_visual.pages.fidelity import Fidelity, Word, fidelity_of_words


def test_alike_glyphs_count_as_this_browsers_only_with_a_jpegs_noise():
    own = np.full((16, 64, 3), 240, np.uint8)
    cv2.putText(own, "lantern", (1, 13), cv2.FONT_HERSHEY_PLAIN, 1, (30, 30, 30), 1, cv2.LINE_AA)
    compressed = cv2.imdecode(cv2.imencode(".jpg", own, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], 1)
    bolder = np.where(own < 240, own - 3, own)
    found = [fidelity_of_words([Word(own, each, 0.999)]) for each in (own, compressed, bolder)]
    assert found == [Fidelity.EXACT, Fidelity.COMPRESSED, Fidelity.FOREIGN]
