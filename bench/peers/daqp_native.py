"""The MPC of `daqp_mpc` in C, built from the source of the DAQP release that is installed."""

import ctypes
import functools
import importlib.metadata
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from bench.peers._condensed import Window
from bench.peers.daqp_mpc import TOLERANCE, WARM_STARTS, senses

_FLAGS = ["-O3", "-march=native", "-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]


@functools.cache
def _library() -> ctypes.CDLL:
    release = f"daqp=={importlib.metadata.version('daqp')}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fetch = "-m", "pip", "download", "--no-deps", "--no-binary=daqp", "-d", name, release
        subprocess.run([sys.executable, *fetch], check=True, capture_output=True)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        source = next(folder.glob("*/csrc"))
        files = [file for file in source.glob("src/*.c") if file.stem != "multistage"]
        files.append(Path(__file__).with_name("daqp_step.c"))
        built = folder / "daqp_step.so"
        shared = "-shared", "-fPIC", "-flto=auto", "-fno-semantic-interposition", "-o", built
        subprocess.run(
            ["cc", *_FLAGS, *shared, "-I", source / "include", *files, "-lm"], check=True
        )
        library = ctypes.CDLL(str(built))
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    library.make_solver.restype = pointer
    library.make_solver.argtypes = [*5 * [integer], ctypes.c_double, *6 * [pointer]]
    library.free_solver.argtypes = [pointer]
    library.time_steps.argtypes = [pointer, pointer, *3 * [integer], *3 * [pointer]]
    return library


class NativeDaqpMPC:
    def __init__(self, windows: list[Window], warm_start: str = "keep") -> None:
        self.name = f"DAQP in C, {warm_start}"
        self._warm_start = WARM_STARTS.index(warm_start)
        self._windows, self._idle, self._solvers = windows, {}, {}
        plant = windows[0].matrices.plant
        self._controls = plant.problem.controls
        for window in windows:
            own = window.matrices
            if own in self._solvers:
                continue
            idle = self._idle[own] = senses(own)
            arrays = own.M, own.by_state, own.gain, own.softness, idle, window.constants
            sizes = *own.M.shape, plant.known, self._controls, len(plant.C)
            solver = _library().make_solver(*sizes, TOLERANCE, *(a.ctypes.data for a in arrays))
            if solver is None:
                raise RuntimeError("DAQP could not set the problem up")
            self._solvers[own] = solver
        self._by_step = np.array([self._solvers[w.matrices] for w in windows], np.uintp)
        self._constants = np.array([w.constants.ctypes.data for w in windows], np.uintp)

    def run(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The controls for the states of the first steps, and the seconds that each took."""
        states = np.ascontiguousarray(states, float)
        controls, seconds = np.empty((len(states), self._controls)), np.empty(len(states))
        _library().time_steps(
            self._by_step.ctypes.data,
            self._constants.ctypes.data,
            self._warm_start,
            *states.shape,
            *(array.ctypes.data for array in (states, controls, seconds)),
        )
        return controls, seconds

    def __del__(self) -> None:
        for solver in self._solvers.values():
            _library().free_solver(solver)
