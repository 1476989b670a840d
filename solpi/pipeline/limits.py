"""Hard limits on what a request holds. They apply under every pipeline."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from solpi.core.content import to_bytes
from solpi.core.options import Options, Size, doc, size_in_bytes
from solpi.core.sight import Sight, fitted
from solpi.core.tokens import tokens_of
from solpi.core.transcript import Image, Item, Notice, Part, Result, User
from solpi.history.history import History
from solpi.session.blobs import handle_of
from solpi.stage import Context, Proposal

# Some providers refuse a request that holds more images than this if one has a longer side.
_MANY_IMAGES, _SIDE_AMONG_MANY = 20, 2000
_WORTH_SENDING = Sight(1920, patches=2691)
"""A 1920x1080 screen, pixel for pixel. A crop shows finer detail for fewer tokens."""
_USUALLY_SAFE = Sight(1568, patches=1568)
"""For a model that is not known."""


class Limits(Options, frozen=True):
    """When a run stops, and how much one request may hold."""

    requests: Annotated[int, doc("Model requests for one message from the user.", ge=1)] = 200
    cost: Annotated[float, doc("US dollars for one run.", gt=0)] | None = None
    seconds: Annotated[float, doc("Time for one message from the user.", gt=0)] | None = None
    result_size: Annotated[Size, doc("A longer text is cut to head, tail and handle.")] = "48KiB"
    image_side: (
        Annotated[
            int,
            doc(
                "A larger image is scaled down, as is one larger than the model sees. By default, "
                "at most 1,920 px and 2.1 megapixels. Above 2000, `images` must be 20 or less.",
                ge=64,
                le=2576,
            ),
        ]
        | None
    ) = None
    images: Annotated[int, doc("Images in one request.", ge=1)] = 100
    image_bytes: Annotated[Size, doc("All the images of one request together.")] = "13MiB"

    def __post_init__(self) -> None:
        if size_in_bytes(self.result_size) < 1024:
            raise ValueError("'result_size' must be at least 1KiB")
        if (self.image_side or 0) > _SIDE_AMONG_MANY and self.images > _MANY_IMAGES:
            raise ValueError(
                f"an 'image_side' above {_SIDE_AMONG_MANY} needs 'images' of {_MANY_IMAGES} or less"
            )

    def image_bounds(self, model: Sight | None) -> list[Sight]:
        """Never more than the model sees, or else its coordinates would be in an unknown scale."""
        usual = _WORTH_SENDING if model else _USUALLY_SAFE
        return [Sight(self.image_side) if self.image_side else usual, *filter(None, [model])]

    def result_bytes(self, window: int | None) -> int:
        """With a byte for each token of the window, a result fills at most a third of it."""
        size = size_in_bytes(self.result_size)
        return min(size, window or size)


def cut(part: Part, limit: int, ctx: Context) -> Part:
    data = to_bytes(part.text)
    if len(data) <= limit or part.from_user:
        return part
    ctx.note("cut a long result to its head and tail")
    return part.replace(text=ctx.head_and_tail(data, limit), handle=part.handle or handle_of(data))


def fit_image(image: Image, bounds: Sequence[Sight], ctx: Context) -> tuple[Image, str]:
    """An image that any provider takes, and what the model must know if it was scaled down."""
    from solpi.system.images import sendable

    sent = sendable(image, fitted(image.width, image.height, bounds))
    if (sent.width, sent.height) == (image.width, image.height):
        return sent, ""
    ctx.note("scaled an image down")
    scale = max(image.width, image.height) / max(sent.width, sent.height)
    mapping = (
        f"{image.width}x{image.height} image shown at {sent.width}x{sent.height}; multiply "
        f"coordinates by {scale:.4f} for the original's"
    )
    return sent, ctx.pointer(mapping, ctx.archive(image))


def excess_images(history: History, limits: Limits, ctx: Context) -> Iterator[Proposal]:
    """Forced edits that take the oldest images out, pinned ones last, once a limit is passed."""
    held = [(index, image) for index, images in enumerate(history.images) for image in images]
    count, size = len(held), sum(len(image.data) for _, image in held)
    max_count, max_size = limits.images, size_in_bytes(limits.image_bytes)
    if count <= max_count and size <= max_size:
        return
    edited: dict[int, Item] = {}
    for index, image in sorted(held, key=lambda pair: _worth(history, *pair)):
        # Each edit costs the cache, so make room for many images at once.
        spare = 1 if any(_worth(history, index, image)) else 0.75
        if count <= max_count * spare and size <= max_size * spare:
            break
        edited[index] = _without(edited.get(index, history.items[index]), image, ctx)
        count, size = count - 1, size - len(image.data)
    for index, item in edited.items():
        yield Proposal(index, index + 1, tokens_of([item]), [item].copy, forced=True)


def _worth(history: History, index: int, image: Image) -> tuple[bool, bool, bool]:
    """What ranks an image above its age: being the newest, chosen by someone, or pinned."""
    item = history.items[index]
    chosen = not isinstance(item, Result) or any(p.pinned for p in item.parts if p.image is image)
    return index == len(history.items) - 1, chosen, index in history.pinned


def _without(item: Item, image: Image, ctx: Context) -> Item:
    line = "\n" + ctx.pointer("image removed", ctx.archive(image))
    if isinstance(item, User):
        at = item.images.index(image)
        return User(item.text + line, item.images[:at] + item.images[at + 1 :])
    assert isinstance(item, Result | Notice)
    parts = list(item.parts)
    at = [part.image for part in parts].index(image)
    parts[at] = parts[at].replace(text=(parts[at].text + line).lstrip("\n"), image=None)
    return item.replace(parts=tuple(parts))
