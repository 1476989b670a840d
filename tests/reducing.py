"""What the tests of `reduce` share."""

from helpers import exchange, pipeline_of
from solpi import Part
from solpi.stages.reduce import Reduce

CHATTER = "".join(f"step {n} of the work is under way\n" for n in range(1500))


def shown(text, code=1, command="make", stage=None, **options):
    part = Part(text, exit_code=code, failed=bool(code))
    return exchange(pipeline_of(stage or Reduce(), **options), part, command=command)[0].text
