import re

from solpi import Context, Part, Regex, Stage


class Redact(Stage):
    """Mask secrets before they are stored or sent."""

    guard = True
    patterns: tuple[Regex, ...] = (r"ghp_\w{20,}",)
    mask: str = "[solpi: secret withheld]"

    def on_result(self, part: Part, ctx: Context) -> str:
        return re.sub("|".join(self.patterns), self.mask, part.text)
