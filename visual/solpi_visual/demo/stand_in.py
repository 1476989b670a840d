"""A rule-based stand-in for a model. It keeps no state and sees only the request."""

import math
import re
from collections.abc import Iterator
from typing import Any

from solpi.transcript import Call, Reply, Request, Result

RENDER = "solpi render-svg scene.svg render.png"
_TINY = 16
_REGION = re.compile(
    r"^1\. \[(?P<box>.*?)] (?P<changes>.*?): object at \[(?P<at>.*?)]; "
    r"move by \((?P<move>.*?)\) px; scale by (?P<wider>\S+) x (?P<taller>\S+); "
    r"colour \S+ -> (?P<colour>#\w+)",
    re.MULTILINE,
)


class StandIn:
    """Takes the next step that the results so far leave open: read, render, compare, look, edit."""

    def reply(self, request: Request, deadline: float) -> Reply:
        calls = [call for item in request.items if isinstance(item, Reply) for call in item.calls]
        results = [item for item in request.items if isinstance(item, Result)]
        texts = ["\n".join(part.shown for part in result.parts) for result in results]
        text, *steps = _next(list(zip(calls, texts, strict=True)), request)
        ids = (f"call_{len(calls) + n}" for n in range(len(steps)))
        return Reply(text, tuple(Call(next(ids), *step) for step in steps))


def _next(history: list[tuple[Call, str]], request: Request) -> tuple[Any, ...]:
    if not history:
        return (
            "Reading the scene and comparing it.",
            ("read", {"path": "scene.svg"}),
            _compare(request),
        )
    edits = [index for index, (call, _) in enumerate(history) if call.name == "edit"]
    since_edit = history[edits[-1] if edits else 0 :]
    news = "\n".join(text for _, text in since_edit)
    if "Error: " in news or len(edits) > 30:
        return ("Something went wrong that my rules do not cover.",)
    if re.search("^same: ", news, re.MULTILINE):
        return (f"The render matches the reference after {len(edits)} edits.",)
    if not re.search("^(different|unaligned): ", news, re.MULTILINE):
        rendered = "[exit code 0]" in news
        return ("", _compare(request)) if rendered else ("", ("bash", {"command": RENDER}))
    if not (region := _REGION.search(news)):
        return ("My rules cannot mend the difference that is left.",)
    left, top, right, bottom = _numbers(region["box"])
    if max(right - left, bottom - top) <= _TINY and "source = " not in news:
        box = [int(left) - 8, int(top) - 8, int(right) + 8, int(bottom) + 8]
        return "This one is too small to see, so I magnify it.", _magnify(box, request)
    return f"Fixing the shape at [{region['at']}]: {region['changes']}.", _edit(
        _scene(history), region, request
    )


def _offered(name: str, request: Request) -> dict[str, Any]:
    return next((tool.schema["properties"] for tool in request.tools if tool.name == name), {})


def _compare(request: Request) -> tuple[str, dict[str, Any]]:
    if _offered("compare", request):
        return "compare", {"reference": "reference.png", "render": "render.png", "picture": False}
    return "bash", {"command": "solpi compare reference.png render.png"}


def _magnify(box: list[int], request: Request) -> tuple[str, dict[str, Any]]:
    if _offered("magnify", request):
        return "magnify", {"image": "render.png", "bbox": box, "reference": "reference.png"}
    return "bash", {"command": f"solpi magnify render.png --bbox {' '.join(map(str, box))}"}


def _scene(history: list[tuple[Call, str]]) -> str:
    """The file as it was read, under the edits made since."""
    scene = history[0][1]
    for change in (change for call, _ in history for change in call.args.get("edits", ())):
        scene = scene.replace(change["old"], change["new"])
    return scene


def _edit(scene: str, region: re.Match[str], request: Request) -> tuple[str, dict[str, Any]]:
    left, top, right, bottom = _numbers(region["at"])
    centre = (left + right) / 2, (top + bottom) / 2
    old, (x, y, rx, ry) = min(_shapes(scene), key=lambda shape: math.dist(shape[1][:2], centre))
    dx, dy = _numbers(region["move"])
    x, y = round(x + dx), round(y + dy)
    rx, ry = round(rx * float(region["wider"])), round(ry * float(region["taller"]))
    values = {"cx": x, "cy": y, "r": rx, "rx": rx, "ry": ry, "fill": region["colour"]}
    values |= {"x": x - rx, "y": y - ry, "width": 2 * rx, "height": 2 * ry}
    new = re.sub(r'(\w+)="[^"]*"', lambda found: f'{found[1]}="{values[found[1]]}"', old)
    args: dict[str, Any] = {"path": "scene.svg", "edits": [{"old": old, "new": new}]}
    if "then_run" in _offered("edit", request) and RENDER not in request.system:
        args["then_run"] = {"command": RENDER}
    return "edit", args


def _shapes(scene: str) -> Iterator[tuple[str, tuple[float, ...]]]:
    """Each element, with its centre and half sides."""
    for element in re.findall(r"<(?:rect x|circle|ellipse).*?/>", scene):
        at = {name: float(value) for name, value in re.findall(r'(\w+)="([-\d.]+)"', element)}
        if "width" in at:
            rx, ry = at["width"] / 2, at["height"] / 2
            yield element, (at["x"] + rx, at["y"] + ry, rx, ry)
        else:
            yield element, (at["cx"], at["cy"], at.get("rx") or at["r"], at.get("ry") or at["r"])


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]
