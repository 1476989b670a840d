"""What the author of a stage can rely on."""

import asyncio
import re
from pathlib import Path

import pytest
from PIL import Image as Pillow

from helpers import ROOT, exchange, flat, pipeline_of
from solpi import Call, Lossless, Part, Reply, Result, Stage, Tool, User, run
from solpi.core.pricing import Tariff, Terms
from solpi.pipeline.bound_stage import BoundStage
from solpi.testing import ScriptedModel, call

LONG = "".join(f"line {n}\n" for n in range(200))


def test_a_setting_may_be_annotated_like_an_option():
    class Mine(Stage):
        guard: bool = False
        needs: tuple[str, ...] = ("shell",)
        patient: bool = True
        lines: int = 3

    assert (Mine.guard, Mine.needs, Mine.patient) == (False, ("shell",), True)
    assert Mine.__struct_fields__ == ("lines",)


@pytest.mark.parametrize("guard", [False, True])
@pytest.mark.parametrize("wrap", [lambda part: part, lambda part: [part]])
def test_a_new_part_keeps_what_it_does_not_set(guard, wrap):
    class Mine(Stage):
        def on_result(self, part, ctx):
            return wrap(Part("short", gist="a gist"))

    pipeline = pipeline_of(BoundStage("mine", Mine(), guard=guard))
    [part] = exchange(pipeline, Part(LONG, exit_code=2, failed=True))
    assert (part.exit_code, part.failed, part.role, part.command) == (2, True, "shell", "make")
    assert (part.text.startswith("short"), part.gist) == (True, "a gist")


def test_a_new_part_without_content_only_labels_the_old():
    class Mine(Stage):
        def on_result(self, part, ctx):
            return Part(pinned=True)

    [part] = exchange(pipeline_of(Mine()), LONG)
    assert (part.text, part.pinned) == (LONG, True)


def test_an_async_tool_stays_on_one_event_loop():
    async def loop():
        return id(asyncio.get_running_loop())

    assert len({next(Tool.of(loop).invoke({})).text for _ in range(3)}) == 1


def test_a_stage_can_still_clear_a_failure_on_purpose():
    class Mine(Stage):
        def on_result(self, part, ctx):
            return part.replace(failed=False)

    assert not exchange(pipeline_of(Mine()), Part("no match", failed=True))[0].failed


@pytest.mark.parametrize(
    "harm",
    [
        "del ctx.view.items[0]",
        "ctx.view.items.clear()",
        "ctx.view.items = []",
        "ctx.view.items[0].text = ''",
        "ctx.view.sizes[0] = 0",
        "ctx.view.pinned.clear()",
        "ctx.view.kept = set()",
        "ctx.call.args['a'] = 1",
        "ctx.view.items[1].calls[0].args['files'].append(1)",
        "ctx.state['a'] = 1",
        "del ctx.tools['obs_recall']",
    ],
)
def test_the_view_and_the_state_are_read_only(harm):
    class Mine(Stage):
        def on_result(self, part, ctx):
            exec(harm)

    pipeline = pipeline_of(Mine())
    exchange(pipeline, "text", args={"files": []})
    assert pipeline.request().items[0] == User("Do the task.")
    assert "on_result failed" in pipeline.activity()["mine"][0]


def test_a_stage_sees_each_results_own_call():
    seen = []

    class Mine(Stage):
        def on_result(self, part, ctx):
            seen.append(ctx.call and ctx.call.args["n"])

        def after_calls(self, ctx):
            yield Part("unasked")

    pipeline = pipeline_of(Mine())
    pipeline.add(Reply(calls=tuple(Call(id, "t", {"n": n}) for n, id in enumerate("aab"))))
    for id in "baa":
        pipeline.add(Result(id, (Part("text"),)))
    pipeline.after_calls()
    assert seen == [2, 0, 1, None]
    assert [pipeline.history.view.call_of(i).args["n"] for i in (2, 3, 4)] == [2, 0, 1]


def test_a_files_test_can_give_a_calls_arguments(solpi, write):
    write(
        "mine.py",
        """\
        from solpi import Stage
        class Mine(Stage):
            def on_result(self, part, ctx):
                return part.text + ctx.call.args["url"]
        """,
    )
    test = "{name: t, given: {args: {url: a.org}, output: x}, expect: {contains: xa.org}}"
    write("solpi.yaml", f"stages: [./mine.py:Mine]\ntests: [{test}]")
    assert solpi("check", "--trust").code == 0


class Tighten(Stage):
    def on_result(self, part, ctx):
        return Lossless(part.text.replace(", ", ",").replace("!", "!!!"))


def test_a_lossless_text_is_sent_without_a_handle_but_its_original_is_kept():
    pipeline = pipeline_of(Tighten())
    [part] = exchange(pipeline, "[1, 2, 3]")
    assert (part.shown, part.handle, part.shortened_by) == ("[1,2,3]", None, "tighten")
    assert pipeline.session.blobs.get(part.unreduced) == b"[1, 2, 3]"


@pytest.mark.parametrize(
    "part", [Part("a, b!"), Part("a, b", from_user=True), Part("a, b", pinned=True)]
)
def test_a_lossless_text_obeys_the_other_rules(part):
    assert exchange(pipeline_of(Tighten()), part)[0].text == part.text


async def awaited():
    await asyncio.sleep(0)
    return {"a": 1}


async def streamed():
    yield "one"
    yield flat()


async def raises():
    raise ValueError("no luck")


@pytest.mark.parametrize(
    ("function", "texts", "images"),
    [
        (lambda: {"é": [1, None]}, ['{"é":[1,null]}'], 0),
        (lambda: ["a", "b"], ['["a","b"]'], 0),
        (list, ["[]"], 0),
        (lambda: 0, ["0"], 0),
        (lambda: None, [], 0),
        (lambda: Path("a"), ['"a"'], 0),
        (flat, [""], 1),
        (lambda: ("a", flat()), ["a", ""], 1),
        (lambda: Pillow.new("RGB", (40, 30)), [""], 1),
        (awaited, ['{"a":1}'], 0),
        (streamed, ["one", ""], 1),
        (raises, ["Error: ValueError: no luck"], 0),
    ],
)
@pytest.mark.parametrize("inside_a_loop", [False, True])
def test_a_tool_may_return_data_or_images_and_be_async(function, texts, images, inside_a_loop):
    pipeline, asked = (
        pipeline_of(tools=[Tool("t", "", {}, lambda args: function())]),
        Call("c", "t"),
    )

    def use():
        return pipeline.process_result(asked, list(pipeline.run(asked)))

    async def use_in_a_loop():
        return use()

    parts = asyncio.run(use_in_a_loop()) if inside_a_loop else use()
    assert [part.text for part in parts] == texts
    assert [part.image.width for part in parts if part.image] == [40] * images


@pytest.mark.parametrize(
    "added",
    [Part(3), Part(image=b"png"), Part(role="lint"), Part(gist=None), Part(details={"a": Path()})],
)
def test_a_malformed_part_from_a_hook_is_reported_and_stops_nothing(added):
    class Mine(Stage):
        def after_calls(self, ctx):
            yield added

    exchange(pipeline := pipeline_of(Mine()), "text")
    pipeline.after_calls()
    assert "after_calls failed" in pipeline.activity()["mine"][0]


def test_the_manuals_proposing_stage_forgets_old_searches_and_nothing_else():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/stages.md").read_text(), re.DOTALL)
    exec(next(block for block in blocks if "class ForgetSearches" in block), names := {})
    pipeline = pipeline_of(names["ForgetSearches"](), tariff=Tariff(fixed_terms=Terms(1, 1)))
    for role in ["search", "other"] * 30:
        exchange(pipeline, LONG, role)
    search, other = (pipeline.request().items[index].parts[0] for index in (2, 4))
    assert (search.text.partition("\n")[0], other.text) == ("An old search.", LONG)
    assert pipeline.session.blobs.get(search.handle) == LONG.encode()


@pytest.mark.parametrize("note", ["changed nothing", "shortened a result"])
def test_a_note_earns_no_credit_for_another_stages_saving(solpi, write, project, note):
    write(
        "mine.py",
        f"""\
        from solpi import Stage
        class Mine(Stage):
            def on_result(self, part, ctx):
                ctx.note({note!r})
        """,
    )
    write("p.yaml", "stages: [./mine.py:Mine, reduce]")
    model = ScriptedModel(
        call("bash", command="make() { seq 9000; echo error: x; return 1; }; make"), "Done."
    )
    log = run("Go.", model=model, pipeline="none", yes=True).path / "log.jsonl"
    figures = solpi("replay", log, "--pipeline", "p.yaml", "--json").json["pipelines"]["p"]
    assert figures["stage_shares"] == {"reduce": 1}
