"""The stage interface, failure isolation, guards and hard limits."""

from contextlib import closing

import pytest

from helpers import exchange, flat, handle_in, pipeline_of, stored_bytes
from solpi import Image, Part, SolpiError, Stage
from solpi.core.content import contents, to_text
from solpi.core.match import When
from solpi.core.pricing import Prices, Tariff
from solpi.pipeline.bound_stage import BoundStage
from solpi.pipeline.limits import Limits
from solpi.session.store import StoredSession

LONG = "".join(f"line {n}\n" for n in range(200))


class FirstLine(Stage):
    def on_result(self, part, ctx):
        return part.text.partition("\n")[0]


class Broken(Stage):
    def on_result(self, part, ctx):
        raise RuntimeError(part.text)


class Redact(Stage):
    def on_result(self, part, ctx):
        return part.text.replace("hunter2", "[a removed secret]")


class Adds(Stage):
    def on_result(self, part, ctx):
        return [part, Part("added hunter2")]

    def after_calls(self, ctx):
        yield Part("late hunter2")


def test_a_replacement_gets_a_handle_to_the_original_bytes():
    pipeline = pipeline_of(FirstLine())
    [part] = exchange(pipeline, to_text(LONG.encode() + b"\xff"))
    assert part.text.startswith("line 0\n[solpi: shortened by firstline")
    assert pipeline.session.blobs.get(handle_in(part.text)) == LONG.encode() + b"\xff"


@pytest.mark.parametrize(
    "part", [Part("a\nb"), Part(LONG, from_user=True), Part(LONG, pinned=True)]
)
def test_a_replacement_that_breaks_a_rule_is_not_used(part):
    pipeline = pipeline_of(FirstLine())
    assert exchange(pipeline, part)[0].text == part.text
    assert "was not used" in pipeline.activity()["firstline"][0]


def test_a_stage_that_raises_passes_its_input_on_and_is_reported():
    pipeline = pipeline_of(Broken())
    assert exchange(pipeline, "text")[0].text == "text"
    assert "failed at test_pipeline.py:" in pipeline.activity()["broken"][0]


def test_a_stage_whose_when_never_matches_is_explained():
    pipeline = pipeline_of(BoundStage("first", FirstLine(), When(command="pytest*", failed=True)))
    exchange(pipeline, LONG, command="cd a && pytest")
    assert pipeline.activity() == {"first": ["never fired: no result matched its `when`"]}
    assert exchange(pipeline, Part(LONG, failed=True), command="cd a && pytest")[0].handle


@pytest.mark.parametrize("guard", [Redact(), Broken()])
def test_what_a_guard_removes_is_stored_nowhere(state, guard):
    with closing(StoredSession.create()) as session:
        stages = Adds(), Broken(), FirstLine(), BoundStage("guard", guard, guard=True)
        pipeline = pipeline_of(*stages, session=session)
        assert len(exchange(pipeline, "hunter2\n" * 20_000)) == 2
        pipeline.after_calls()
        assert len(pipeline.history.items[-1].parts) == 4
    assert b"hunter2" not in stored_bytes(state)
    assert (b"withheld" if isinstance(guard, Broken) else b"a removed secret") in stored_bytes(
        state
    )


def test_provider_keys_are_masked_in_results(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "AIza0123456789abc")
    assert "AIza" not in exchange(pipeline_of(), "KEY=AIza0123456789abc")[0].text


@pytest.mark.parametrize("text", ["é" * 100_000, LONG * 100])
def test_an_oversized_result_is_cut_under_any_pipeline(text):
    pipeline = pipeline_of()
    [part] = exchange(pipeline, text)
    head, _, rest = part.text.partition("\n[solpi: ")
    assert text.startswith(head)
    assert text.endswith(rest.partition("]\n")[2])
    assert 30_000 < len(part.text.encode()) <= 48 * 1024
    assert pipeline.session.blobs.get(part.handle) == text.encode()


def test_a_full_window_stops_the_run_with_a_clear_error():
    pipeline = pipeline_of(tariff=Tariff(overrides=Prices(window=2000)))
    for _ in range(5):
        exchange(pipeline, LONG)
    with pytest.raises(SolpiError, match="window holds 2,000"):
        pipeline.request()


def test_old_images_leave_in_batches_and_the_pinned_one_stays():
    pipeline = pipeline_of(limits=Limits(images=8))
    exchange(pipeline, Part(image=flat(colour="white"), pinned=True))
    for n in range(20):
        exchange(pipeline, Part(LONG * 4, newest := flat(colour=(n, 0, 0))))
        sent = [piece for piece in contents(pipeline.request().items) if isinstance(piece, Image)]
        assert len(sent) <= 8
        assert (sent[0], sent[-1]) == (flat(colour="white"), newest)
    assert sum(hasattr(record, "edits") for record in pipeline.session.records) == 5
    stub = pipeline.history.items[4].parts[0].text
    assert pipeline.session.blobs.get(handle_in(stub)) == flat(colour=(0, 0, 0)).data


def test_a_corrupt_image_never_reaches_a_provider():
    [part] = exchange(pipeline_of(), Part(image=Image(flat().data[:60], "image/png", 40, 30)))
    assert part.image is None
    assert "damaged" in part.text


def test_prompt_and_tools_stay_as_the_session_began():
    session = pipeline_of(system="One.").session
    assert pipeline_of(system="Two.", session=session).request().system == "One."
