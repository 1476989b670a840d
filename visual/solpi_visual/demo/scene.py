"""A random scene of separate flat shapes, and a copy of it with faults."""

import colorsys
import random
from dataclasses import dataclass, replace

_COLUMNS, _ROWS, _CELL = 4, 3, 160


@dataclass(frozen=True)
class Shape:
    tag: str
    x: int
    y: int
    half_width: int
    half_height: int
    hue: float

    def svg(self) -> str:
        x, y, rx, ry = self.x, self.y, self.half_width, self.half_height
        levels = colorsys.hsv_to_rgb(self.hue % 1, 0.7, 0.85)
        geometry = {
            "rect": f'x="{x - rx}" y="{y - ry}" width="{2 * rx}" height="{2 * ry}"',
            "circle": f'cx="{x}" cy="{y}" r="{rx}"',
            "ellipse": f'cx="{x}" cy="{y}" rx="{rx}" ry="{ry}"',
        }
        fill = bytes(int(255 * level) for level in levels).hex()
        return f'<{self.tag} {geometry[self.tag]} fill="#{fill}"/>'


def scenes(seed: int) -> tuple[str, str]:
    """The true scene and the faulty one, as SVG."""
    rng = random.Random(seed)
    cells = rng.sample(range(_COLUMNS * _ROWS), 11)
    true = [_shape(rng, cell, hue=index / 11, tiny=index == 0) for index, cell in enumerate(cells)]
    faulty = [rng.choice([_recoloured, _nudged])(rng, true[0]), *true[1:]]
    kinds = [_moved, _resized, _recoloured]
    faults = kinds + rng.choices(kinds, k=rng.randint(2, 4))
    for index, fault in zip(rng.sample(range(1, len(true)), len(faults)), faults, strict=True):
        faulty[index] = fault(rng, true[index])
    order = sorted(range(len(cells)), key=cells.__getitem__)
    return _svg([true[i] for i in order]), _svg([faulty[i] for i in order])


def _shape(rng: random.Random, cell: int, hue: float, tiny: bool) -> Shape:
    x, y = (_CELL * n + _CELL // 2 + rng.randint(-14, 14) for n in divmod(cell, _COLUMNS)[::-1])
    rx, ry = (rng.randint(3, 4) if tiny else rng.randint(18, 40) for _ in range(2))
    return Shape(rng.choice(["rect", "circle", "ellipse"]), x, y, rx, ry, hue)


def _signed(rng: random.Random, least: int, most: int) -> int:
    return rng.choice([-1, 1]) * rng.randint(least, most)


def _moved(rng: random.Random, shape: Shape) -> Shape:
    return replace(shape, x=shape.x + _signed(rng, 4, 22), y=shape.y + _signed(rng, 0, 22))


def _nudged(rng: random.Random, shape: Shape) -> Shape:
    return replace(shape, x=shape.x + _signed(rng, 2, 4), y=shape.y + _signed(rng, 0, 4))


def _resized(rng: random.Random, shape: Shape) -> Shape:
    rx, ry = (half + _signed(rng, 4, 10) for half in (shape.half_width, shape.half_height))
    return replace(shape, half_width=rx, half_height=ry)


def _recoloured(rng: random.Random, shape: Shape) -> Shape:
    return replace(shape, hue=shape.hue + rng.uniform(0.15, 0.85))


def _svg(shapes: list[Shape]) -> str:
    size = f'width="{_COLUMNS * _CELL}" height="{_ROWS * _CELL}"'
    lines = ['<rect width="100%" height="100%" fill="#f5f2eb"/>', *(s.svg() for s in shapes)]
    body = "".join(f"  {line}\n" for line in lines)
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>\n{body}</svg>\n'
