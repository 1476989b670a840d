"""A rule-based stand-in for a model. It keeps no state and sees only the request."""

import re
from typing import Any

from solpi import Call, Reply, Request
from solpi.toolkit.text import text_of

_FINDING = re.compile(r"^(\w+) \(line \d+\): ", re.MULTILINE)
_VERDICT = re.compile(r"^(same|different|unaligned): ", re.MULTILINE)


class StandIn:
    """Magnifies the smallest finding, calls `fit`, and reports the outcome."""

    def reply(self, request: Request, deadline: float) -> Reply:
        called = [
            call.name for item in request.items if isinstance(item, Reply) for call in item.calls
        ]
        text, seen = "", text_of(request.items)
        step: tuple[str, dict[str, Any]]
        if not called and (names := _FINDING.findall(seen)):
            text = f"{names[-1]} differs least, so I check that it really does."
            step = (
                "magnify",
                {"image": "render.png", "object": names[-1], "reference": "reference.png"},
            )
        elif "fit" not in called and any(tool.name == "fit" for tool in request.tools):
            text = "These are all wrong numbers, which is work for fit."
            step = "fit", {"scene": "scene.svg", "reference": "reference.png"}
        elif _VERDICT.findall(seen)[-1:] == ["same"]:
            return Reply("The render matches the reference.")
        else:
            return Reply("My rules cannot mend the difference that is left.")
        return Reply(text, (Call(f"call_{len(called)}", *step),))
