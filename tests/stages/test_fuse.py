import pytest

from helpers import flat, pipeline_of
from solpi.config.loader import load
from solpi.hosts.loop.start import start_agent
from solpi.stages.fuse import Fuse
from solpi.testing import ScriptedModel, call

RULE = "echo x >> count; echo built"


@pytest.fixture
def play(project, write):
    def play(*script, run=RULE, yes=True):
        rule = f"stages: [{{use: fuse, with: {{after: [{{changed: '*.pov', run: '{run}'}}]}}}}]"
        model = ScriptedModel(*script, "Done.")
        definition = load(write("solpi.yaml", rule))
        agent = start_agent(definition, model, project, yes=yes)
        outcome = agent.run("Go.")
        assert outcome.status == "done"
        return model.results, outcome.stages["fuse"]

    return play


def test_a_failing_then_run_is_marked_and_the_edit_stays(play, project):
    [result], _ = play(call("write", path="a", content="1", then_run={"command": "cat a; exit 3"}))
    assert result.endswith("[then_run:failed] cat a; exit 3\n1\n[exit code 3]")
    assert (project / "a").read_text() == "1"


def test_then_run_is_skipped_when_the_edit_fails(play, project):
    edits = [{"old": "a", "new": "b"}]
    [result], _ = play(call("edit", path="absent", edits=edits, then_run={"command": "touch ran"}))
    assert result.startswith("Error")
    assert not (project / "ran").exists()


def test_a_heredoc_fires_the_rule_once_after_the_last_call(play, project):
    heredoc = call("bash", command="cat > a.pov <<END\nsphere\nEND")
    results, _ = play(
        [heredoc, call("write", path="sub/b.pov", content="")], call("bash", command="ls")
    )
    assert ["built" in result for result in results] == [False, True, False]
    assert (project / "count").read_text() == "x\n"


def test_deleting_fires_the_rule_but_touching_does_not(play, write):
    write("a.pov", "1")
    results, _ = play(call("bash", command="touch a.pov"), call("bash", command="rm a.pov"))
    assert ["built" in result for result in results] == [False, True]


def test_a_rule_that_rewrites_its_own_files_does_not_loop(play, project):
    play(call("write", path="a.pov", content=""), call("bash", command="ls"), run="echo x >> a.pov")
    assert (project / "a.pov").read_text() == "x\n"


def test_the_rules_command_as_then_run_is_not_run_twice(play, project):
    play(call("write", path="a.pov", content="", then_run={"command": RULE}))
    assert (project / "count").read_text() == "x\n"


def test_an_approved_rule_needs_no_prompt(play):
    [result], _ = play(call("write", path="a.pov", content=""), yes=False)
    assert "[after:succeeded]" in result


def test_the_summary_says_why_it_never_fired(play):
    _, activity = play(call("bash", command="ls"))
    assert "never fired: the model never used then_run" in activity[-1]


def test_it_is_off_on_a_host_without_a_shell():
    pipeline = pipeline_of(Fuse())
    assert pipeline.request().system == ""
    assert pipeline.activity() == {"fuse": ["off: this host offers no shell or files"]}


def test_the_prompt_offers_then_run_only_while_a_tool_has_it(project, write):
    write("a.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"/>')
    write("a.png", flat().data)
    watch = "{use: visual, with: {watch: {scene: a.svg, reference: a.png, render: b.png}}}"
    for stages, offered in (("fuse", True), (f"fuse, {watch}", False)):
        (model := ScriptedModel("Done.")).run(write("p.yaml", f"stages: [{stages}]"), project)
        request = model.requests[0]
        assert ("then_run" in request.system, "then_run" in str(request.tools)) == (
            offered,
            offered,
        )
