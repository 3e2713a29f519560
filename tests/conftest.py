import os
import signal
import subprocess
import sys
import textwrap

import pytest

import pathep as pe

SANITIZED = "san.so" in os.getenv("LD_PRELOAD", "")  # by tools/sanitize.sh


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_raises():
    """A process that was started in the background ignores SIGINT."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def box():
    """The particle between fixed walls at ±1."""
    return pe.tasks.get("fixed").problem


@pytest.fixture
def python():
    """Runs code in a new interpreter, with further environment variables; returns its output."""

    def run(code, *, launcher=(), **environment):
        result = subprocess.run(
            [*launcher, sys.executable, "-c", textwrap.dedent(code)],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def pytest_runtest_setup(item):
    if SANITIZED and (mark := item.get_closest_marker("unsanitized")):
        pytest.skip(f"not under a sanitizer: {mark.args[0]}")


@pytest.fixture
def sanitized():
    return SANITIZED
