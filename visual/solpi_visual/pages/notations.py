"""Read and write the three numbers of a colour function, such as `oklch(62% 0.15 30`."""

import re

Rgb = tuple[int, ...]

NUMBER = r"-?[\d.]+(?:%|deg)?"
SPACES = ("rgb", "hsl", "hwb", "lab", "lch", "oklab", "oklch")
_MAX_DIGITS = 3


def read(text: str) -> Rgb | None:
    """`text` ends after the third number."""
    from coloraide import Color  # It takes 0.1 s, which only a page's comparison should pay.

    found = Color.match(f"{text})", fullmatch=True)
    levels = found.color.convert("srgb").clip().coords(nans=False) if found else ()
    return tuple(int(255 * level + 0.5) for level in levels) or None


def written(like: str, rgb: Rgb) -> str:
    """In the notation of `like`, with the fewest digits that give this very colour."""
    from coloraide import Color

    space = like.partition("(")[0].lower().removesuffix("a") if "(" in like else "rgb"
    if space == "rgb":
        return _with_numbers(like.replace("%", ""), list(map(str, rgb)))
    colour = Color("srgb", [level / 255 for level in rgb]).convert(space)
    for digits in range(_MAX_DIGITS + 1):
        numbers = zip(re.findall(NUMBER, like), colour.coords(nans=False), strict=True)
        text = _with_numbers(
            like, [_shown(space, n, *pair, digits) for n, pair in enumerate(numbers)]
        )
        if read(text) == rgb:
            break
    return text


def _shown(space: str, index: int, old: str, level: float, digits: int) -> str:
    """`level` in the unit of `old`, with `digits` more than are usual."""
    if space in ("hsl", "hwb") and index:
        level *= 100
    elif old.endswith("%") and space.startswith("ok"):
        level *= 250 if index else 100
    elif old.endswith("%") and index:
        level /= 1.25 if space == "lab" else 1.5
    elif space.startswith("ok") and (space, index) != ("oklch", 2):
        digits += 2
    return f"{round(level, digits) + 0.0:g}"


def _with_numbers(like: str, numbers: list[str]) -> str:
    return re.sub(r"-?[\d.]+", lambda old: numbers.pop(0), like)
