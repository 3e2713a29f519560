"""Rewrite python/pathep/_core.pyi from the built core, so that mypy sees its real signatures."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pathep


def main() -> None:
    module = f"_core_{pathep.VECTOR_LEVEL}"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pybind11_stubgen", f"pathep.{module}", "-o", folder]
        subprocess.run([*command, "--exit-code"], check=True)
        text = Path(folder, "pathep", f"{module}.pyi").read_text()
    header = "# Written by tools/write_stub.py.\n# mypy: ignore-errors\n"
    (Path(__file__).parents[1] / "python/pathep/_core.pyi").write_text(header + text)


if __name__ == "__main__":
    main()
