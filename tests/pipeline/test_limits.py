import pytest
from hypothesis import given, strategies as st

from helpers import flat
from solpi import InputError, User
from solpi.config.loader import load
from solpi.core.sight import Sight, fitted
from solpi.core.tokens import tokens

NEWER, OLDER = "anthropic:claude-opus-4-7", "anthropic:claude-sonnet-4-6"


@pytest.mark.parametrize(
    ("model", "limits", "size", "sent"),
    [
        (OLDER, "", (1075, 1520), (924, 1307)),
        (OLDER, "image_side: 2000", (1920, 1080), (1456, 819)),
        ("anthropic:claude-opus-4-20250514", "", (1920, 1080), (1456, 819)),
        ("anthropic:claude-3-7-sonnet-latest", "", (1920, 1080), (1456, 819)),
        (NEWER, "", (1920, 1080), (1920, 1080)),
        ("anthropic:claude-sonnet-5-6", "", (3840, 2160), (1920, 1080)),
        (NEWER, "", (3000, 300), (1920, 192)),
        (NEWER, "image_side: 800", (1600, 900), (800, 450)),
        (NEWER, "image_side: 2576, images: 20", (3840, 2160), (2576, 1449)),
        (NEWER, "image_side: 2576, images: 20", (2576, 2576), (1932, 1932)),
        ("openai:gpt-5.6", "", (1920, 1080), (1920, 1080)),
        ("openai:gpt-5-mini", "", (1400, 1400), (1248, 1248)),
        ("openai-chat:gpt-4o-mini", "", (1024, 1024), (768, 768)),
        ("openai-chat:local", "", (1920, 1080), (1456, 819)),
        ("null", "", (1920, 1080), (1456, 819)),
        ("null", "image_side: 2000", (1920, 1080), (1920, 1080)),
    ],
)
def test_an_image_is_sent_at_a_size_that_the_model_sees(write, model, limits, size, sent):
    pipeline = load(write("p.yaml", f"model: {model}\nlimits: {{{limits}}}")).start()
    pipeline.add(User("Look.", (flat(*size),)))
    (shown,) = pipeline.history.items
    assert (shown.images[0].width, shown.images[0].height) == sent
    assert (f"multiply coordinates by {max(size) / max(sent):.4f}" in shown.text) == (sent != size)


def test_a_side_above_2000_needs_few_images(write):
    with pytest.raises(InputError, match="needs 'images' of 20 or less"):
        load(write("p.yaml", "limits: {image_side: 2001}"))


@pytest.mark.parametrize(("asked", "side"), [("2000", 900), ("null", 900), ("500", 500)])
def test_a_project_can_only_lower_the_users_side(write, state, asked, side):
    write(state / "solpi.yaml", "limits: {image_side: 900}")
    project = write("solpi.yaml", f"limits: {{image_side: {asked}}}")
    assert load(project).settings.limits.image_side == side


@given(st.integers(1, 50_000), st.integers(1, 50_000))
def test_any_shape_is_fitted_and_then_left_alone(width, height):
    sights = [Sight(1568, patches=1568), Sight(2048, short_side=768)]
    size = fitted(width, height, sights)
    assert all(sight.takes(*size) for sight in sights)
    assert fitted(*size, sights) == size


def test_an_image_counts_a_token_for_each_patch_that_a_model_sees():
    assert (tokens(flat(1920, 1080)), tokens(flat(3840, 2160))) == (2691, 4784)
