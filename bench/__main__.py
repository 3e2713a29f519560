"""Runs every benchmark, or the ones named, each in a process of its own."""

import argparse
import pkgutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def benchmarks() -> list[str]:
    """The public modules that define `main`; they are read, so that no peer need be installed."""
    return [
        found.name
        for found in pkgutil.iter_modules([str(FOLDER)])
        if not found.name.startswith("_")
        and not found.ispkg
        and "\ndef main(" in (FOLDER / f"{found.name}.py").read_text("utf-8")
    ]


def main() -> int:
    known = benchmarks()
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(known))
    names = parser.parse_args().names or known
    if unknown := sorted(set(names) - set(known)):
        parser.error(f"no benchmark is named {', '.join(unknown)}; choose from {', '.join(known)}")
    failed = []
    for name in names:
        print(f"\n# bench.{name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"bench.{name}"], cwd=FOLDER.parent).returncode:
            failed.append(name)
    if failed:
        print(f"\nFailed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
