"""Find options in another agent's command line."""

from collections.abc import Iterator


def split_options(arguments: list[str]) -> tuple[list[str], list[str]]:
    """What may hold options, and the rest from `--` on."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return arguments[:end], arguments[end:]


def values_of(options: list[str], long: str, short: str = "") -> Iterator[str]:
    """From `--name value`, `--name=value`, `-n value` and `-nvalue`, in order."""
    for option, following in zip(options, [*options[1:], ""], strict=False):
        if option and option in (long, short):
            yield following
        elif option.startswith(f"{long}="):
            yield option.removeprefix(f"{long}=")
        elif short and option.startswith(short):
            yield option.removeprefix(short).removeprefix("=")
