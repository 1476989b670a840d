import pytest

from helpers import flat
from solpi.testing import ScriptedModel, call
from solpi_visual.comparing.findings import Comparison, Region
from solpi_visual.stage.passes import pass_after, progress


def line_after(write, project, text, *edits):
    write("a.png", flat().data)
    write("scene", text)
    write("p.yaml", "stages: [{use: visual, with: {watch: {render: b.png, reference: a.png}}}]")
    change = call("edit", path="scene", edits=[{"old": old, "new": new} for old, new in edits])
    model = ScriptedModel([change, call("bash", command="cp a.png b.png")], "Done.")
    model.run("p.yaml", project)
    return model.results[-1].partition("pass 1: ")[2].partition(", ran ")[0]


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("lamp.energy = 0.5\n", "0.5", "0.48", "energy 0.5 -> 0.48"),
        ('add("chair", (1.5, 2))\n', "1.5", "1.7", "chair 1.5 -> 1.7"),
        ("  --bs-body-line-height: 1.5;\r\n", ": 1.5", ": 1.6", "--bs-body-line-height 1.5 -> 1.6"),
    ],
)
def test_a_value_has_its_whole_name(write, project, text, old, new, expected):
    assert line_after(write, project, text, (old, new)) == expected


def test_every_value_is_listed(write, project):
    rows = [f"{name} = 1" for name in "abcdefghij"]
    line = line_after(write, project, "\n".join(rows), *((row, f"{row}0") for row in rows))
    assert line == ", ".join(f"{name} 1 -> 10" for name in "abcdefghij")


def lines(*results):
    earlier = None
    for result in results:
        now = pass_after(earlier, result)
        yield progress(earlier, now)
        earlier = now


def different(error, *boxes):
    regions = tuple(Region(box, ("differs",), "", "", ()) for box in boxes)
    return Comparison("different", (99, 99), (99, 99), regions, error=error)


def test_a_region_that_a_larger_one_swallowed_is_not_fixed():
    _, second = lines(different(1, (5, 5, 9, 9), (90, 90, 95, 95)), different(2, (0, 0, 80, 80)))
    assert second == "1 left; fixed [90, 90, 95, 95]; error 2 (best is pass 1)"


def test_an_unaligned_pass_is_never_the_best():
    unaligned = Comparison("unaligned", (99, 99), (9, 99))
    told = list(lines(unaligned, unaligned, different(7)))
    assert told == ["unaligned", "unaligned", "0 left; error 7 (best so far)"]
