"""Recall, size and speed of `reduce`: python benchmarks/logs.py FOLDER [-v].

FOLDER holds NAME.log, and NAME.json with `command`, `exit_code` and `must_keep`. If headroom-ai is
installed, its LogCompressor is measured in the same run. Times are CPU times.
"""

import importlib.util
import json
import statistics
import sys
import time
from pathlib import Path

from solpi import Part
from solpi.pipeline.bound_stage import BoundStage
from solpi.pipeline.pipeline import Pipeline
from solpi.stages.reduce import Reduce
from solpi.stages.reduce.line_kinds import built_in, line_kinds_with
from solpi.stages.reduce.log import clean


def ours(text: str, truth: dict) -> str:
    code = truth["exit_code"]
    part = Part(text, role="shell", command=truth["command"], exit_code=code, failed=bool(code))
    stage = Reduce()
    return stage.on_result(part, BoundStage("reduce", stage).bind(Pipeline()).ctx) or text


def measure(name: str, reduce) -> None:
    rows = []
    for path in sorted(Path(sys.argv[1]).glob("*.log")):
        text = path.read_bytes().decode(errors="replace")
        truth = json.loads(path.with_suffix(".json").read_text())
        times = []
        for _ in range(3):
            start = time.process_time()
            receipt = reduce(text, truth)
            times.append(time.process_time() - start)
        plain = clean(receipt.encode(errors="replace")).decode()
        lost = [fact for fact in truth["must_keep"] if fact not in plain]
        sizes = len(receipt.encode(errors="replace")), len(text.encode())
        rows.append((1 - len(lost) / len(truth["must_keep"]), *sizes, min(times)))
        if "-v" in sys.argv:
            print(
                f"{path.stem:34}{sizes[0]:7}{sizes[0] / sizes[1]:5.0%}{min(times) * 1e3:5.0f} ms",
                lost or "",
            )
    recalls, outs, ins, times = zip(*rows, strict=True)
    median = statistics.median(out / size for out, size in zip(outs, ins, strict=True))
    print(
        f"{name}: recall {statistics.mean(recalls):.1%}, size {sum(outs) / sum(ins):.1%}, "
        f"median size {median:.1%}, {sum(times):.2f} s, "
        f"median {statistics.median(times) * 1e3:.1f} ms"
    )


measure("solpi", ours)
built_in()["lines"].clear()
line_kinds_with.cache_clear()
measure("solpi without patterns", ours)
if importlib.util.find_spec("headroom"):
    from headroom.transforms.log_compressor import LogCompressor

    compressor = LogCompressor()
    measure("headroom", lambda text, truth: compressor.compress(text).compressed)
