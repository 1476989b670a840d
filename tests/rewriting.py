"""Drive a pipeline until its history is rewritten."""

from helpers import exchange, pipeline_of
from solpi import Call, Part, Reply, Result
from solpi.agents import VOCABULARY
from solpi.core.content import text_of
from solpi.session.records import Edited


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def session(*stages, **options):
    clock = Clock()
    pipeline = pipeline_of(*stages, clock=clock, **options)
    pipeline.pause = lambda: setattr(clock, "now", clock.now + 99_999)
    return pipeline


def work(pipeline, count, size=200, start=0):
    for n in range(start, start + count):
        pipeline.request()
        exchange(
            pipeline, f"output {n:05} " * size, command=f"./step --number {n} --and-more-flags"
        )
    return text_of(pipeline.request().items)


def use(pipeline, name, text="ok", **args):
    pipeline.add(Reply(calls=(VOCABULARY.call(Call("c", name, args)),)))
    pipeline.add(Result("c", (Part(text),)))


def rewrites(pipeline):
    return [record for record in pipeline.session.records if isinstance(record, Edited)]


def after_a_pause(pipeline):
    work(pipeline, 12)
    pipeline.pause()
    return pipeline.request().items
