"""The command line of a benchmark that has several parts."""

import argparse
from collections.abc import Callable


def chosen_parts(description: str | None, *parts: Callable[[], None]) -> list[Callable[[], None]]:
    """The parts that the arguments name, or all of them."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(by_name)}; default: all")
    names = parser.parse_args().parts or list(by_name)
    if unknown := set(names) - set(by_name):
        parser.error(f"no part is named {', '.join(sorted(unknown))}")
    return [by_name[name] for name in names]


def run_parts(description: str | None, *parts: Callable[[], None]) -> None:
    for part in chosen_parts(description, *parts):
        part()
