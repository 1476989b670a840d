"""Which old reads and edits outlast a rewrite."""

from rewriting import after_a_pause, session, use, work
from solpi.core.content import raw_text
from solpi.pipeline.planner import Policy
from solpi.stages.compact import Compact
from solpi.stages.pack import Pack


def module(name, lines=40):
    return "".join(f"line {n} of the module {name}\n" for n in range(lines))


def held(pipeline, *texts):
    work(pipeline, 3, start=20)
    view = "\n".join(map(raw_text, after_a_pause(pipeline)))
    return [view.count(text) for text in texts]


def test_a_read_stays_but_not_one_that_a_later_read_repeats():
    pipeline = session(Pack(), Compact())
    for _ in range(2):
        use(pipeline, "read", module("a"), path="a.py")
    assert held(pipeline, module("a")) == [1]


def test_what_the_model_wrote_stays_before_what_it_only_read():
    pipeline = session(Pack(), Compact(), policy=Policy(working_set=600))
    use(pipeline, "write", path="a.py", content=module("a"))
    use(pipeline, "read", module("b"), path="b.py")
    assert held(pipeline, module("a"), module("b")) == [1, 0]


def test_a_read_goes_if_it_would_hold_a_long_reply_in_place():
    pipeline = session(Pack(), Compact())
    use(pipeline, "read", module("a"), path="a.py")
    use(pipeline, "read", module("b"), path="b.py", note="long " * 3000)
    assert held(pipeline, module("a"), module("b")) == [1, 0]


def test_more_is_kept_for_an_agent_whose_edits_quote_old_text():
    def kept(reads_again):
        pipeline = session(Pack(), Compact())
        for n in range(8):
            if reads_again:
                use(pipeline, "read", module(n, 1), path="a.py")
            use(pipeline, "edit", path="a.py", old=module(n, 1), new="")
        use(pipeline, "read", module("b" * 50, 90), path="b.py")
        return held(pipeline, module("b" * 50, 90))

    assert (kept(reads_again=True), kept(reads_again=False)) == ([0], [1])
