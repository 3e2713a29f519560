"""The `pathep` command. Each public module here is a subcommand, with `configure` and `run`."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

import pathep


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pathep", description=pathep.__doc__)
    version = f"pathep {pathep.__version__} ({pathep.VECTOR_LEVEL})"
    parser.add_argument("--version", action="version", version=version)
    subparsers = parser.add_subparsers(title="commands", dest="command", required=True)
    for found in pkgutil.iter_modules(__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{__name__}.{found.name}")
            command = subparsers.add_parser(
                found.name, help=module.__doc__, description=module.__doc__
            )
            module.configure(command)
            command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        status: int = options.run(options)
    except (ValueError, OSError, ImportError) as error:
        print(f"pathep {options.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status
