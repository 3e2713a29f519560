"""Run the source papers' experiments, and write their tables and figures to a folder."""

import argparse
from pathlib import Path

from pathep.reproduce import EFFORTS, PARTS, Settings, reproduce


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path("reproduction"), help="default: %(default)s"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    effort = parser.add_mutually_exclusive_group()
    for name, text in (
        ("tight", "run enough episodes for tight intervals, which takes an hour or more"),
        ("quick", "a check of seconds, with few episodes and a hundredth of the samples"),
    ):
        effort.add_argument(f"--{name}", dest="effort", action="store_const", const=name, help=text)
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--threads", type=int, help="default: all cores")


def run(options: argparse.Namespace) -> int:
    settings = Settings(EFFORTS[options.effort or "default"], options.seed, options.threads)
    written = reproduce(options.folder, options.only, settings)
    for path in written:
        if path.suffix == ".md":
            print(path.read_text(encoding="utf-8"))
    print(f"wrote {', '.join(path.name for path in written)} to {options.folder}")
    return 0
