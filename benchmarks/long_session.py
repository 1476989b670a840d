"""The pipeline's time per request over 5,000 requests: python benchmarks/long_session.py."""

import random
import statistics
import time

from solpi import Call, Part, Reply, Result, User
from solpi.config.loader import load
from solpi.core.pricing import Prices, Tariff


def one_request(dice: random.Random, number: int) -> list:
    if number % 40 == 0:
        return [Reply(f"Finished part {number}. " * 30), User(f"Now do part {number + 1}.")]
    path = f"src/file_{dice.randrange(60)}.py"
    text = "".join(f"value_{dice.random()} = compute({n})\n" for n in range(dice.randrange(150)))
    if dice.random() < 0.3:
        call, text = (
            Call("c", "edit", {"path": path, "new": text[:900]}, "edit", None, (path,)),
            "ok",
        )
    else:
        call = Call("c", "read", {"path": path}, "read", None, (path,))
    return [Reply(calls=(call,)), Result("c", (Part(text),))]


for preset in ("default", "append-only"):
    pipeline = load(preset).start(tariff=Tariff(overrides=Prices(window=250_000)))
    pipeline.add(User("Start."))
    dice, rows = random.Random(0), []
    for number in range(1, 5001):
        items, start = one_request(dice, number), time.perf_counter()
        for item in items:
            pipeline.add(item)
        pipeline.request()
        rows.append(((time.perf_counter() - start) * 1e3, pipeline.history.tokens))
    groups = {"first 1,000": rows[:1000], "last 1,000": rows[-1000:]}
    groups["at 190k tokens or more"] = [row for row in rows if row[1] >= 190_000]
    for name, times in ((name, [t for t, _ in group]) for name, group in groups.items() if group):
        print(
            f"{preset}, {name}: mean {statistics.mean(times):.2f} ms, slowest {max(times):.0f} ms"
        )
