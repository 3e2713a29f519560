"""pathep inside a process: vector levels, allocation, signals, terminals, threads and fork."""

import contextlib
import json
import os
import platform
import pty
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pathep as pe
from pathep._native import usable_levels

TOP = Path(__file__).parents[1]
BOX_DEVIATION = 10  # of the noise on one step's control
SANITIZED = "san.so" in os.getenv("LD_PRELOAD", "")
not_under_a_sanitizer = pytest.mark.skipif(SANITIZED, reason="it owns malloc")

FINGERPRINT = """
    import json, numpy as np, pathep as pe
    values = [*np.ravel(pe.truncated_moments(np.linspace(-40, 40, 11), 2, -1, 1))]
    for name in ("slalom", "brake", "lane", "masses"):
        task = pe.tasks.get(name)
        controller = pe.EP(task.problem)
        values += [*controller.plan(task.x0).controls.ravel()]
        values += [*pe.simulate(controller, task.x0, episodes=2, seed=0, steps=3).cost]
    print(json.dumps([pe.VECTOR_LEVEL, values]))
"""


@pytest.mark.parametrize("level", [name for name in usable_levels() if name != pe.VECTOR_LEVEL])
def test_every_other_level_meets_the_oracles(python, level):
    files = [str(TOP / "tests" / name) for name in ("test_moments.py", "test_ep_plan.py")]
    code = f"""
        import sys, pathep, pytest
        assert pathep.VECTOR_LEVEL == {level!r}
        sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *{files!r}]))
    """
    assert " passed" in python(code, PATHEP_VECTOR_LEVEL=level)


@not_under_a_sanitizer
@pytest.mark.skipif(
    not shutil.which("qemu-x86_64-static")
    or platform.machine() != "x86_64"
    or "generic" not in usable_levels(),
    reason="needs qemu-user-static and the generic level",
)
def test_a_cpu_without_avx_gets_the_generic_level_and_the_same_answers(python):
    level, values = json.loads(
        python(
            FINGERPRINT, launcher=["qemu-x86_64-static", "-cpu", "Nehalem"], PATHEP_VECTOR_LEVEL=""
        )
    )
    assert level == "generic"
    assert_allclose(values, json.loads(python(FINGERPRINT))[1], rtol=1e-5, atol=1e-5)


def test_the_widest_level_is_the_default_and_an_unknown_one_is_refused(python):
    code = """
        try:
            import pathep
            print(pathep.VECTOR_LEVEL)
        except ImportError as error:
            print(error)
    """
    widest = min(usable_levels(), key=["avx512", "avx2", "generic"].index)
    assert python(code, PATHEP_VECTOR_LEVEL="").strip() == widest
    assert "PATHEP_VECTOR_LEVEL is 'mmx'" in python(code, PATHEP_VECTOR_LEVEL="mmx")


def test_the_controller_needs_no_package_but_numpy(python):
    code = """
        import sys, numpy
        before = set(sys.modules)
        import pathep as pe
        print(pe.simulate(pe.EP(pe.tasks.get("masses").problem), [0] * 12, episodes=2))
        print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """
    assert set(python(code).splitlines()[-1].split()) <= {"pathep", "numpy"}


@not_under_a_sanitizer
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it wraps glibc's malloc")
def test_cold_and_warm_steps_allocate_nothing_after_set_up(python, tmp_path):
    library, source = tmp_path / "count.so", TOP / "tests/count_allocations.cpp"
    subprocess.run(["c++", "-shared", "-fPIC", "-o", library, source], check=True)
    code = f"""
        import ctypes, json, sys, pathep as pe
        sys.path.insert(0, {str(TOP)!r})
        from bench.problems import corridor
        from examples import quadcopter

        allocations = ctypes.CDLL(None).allocations
        brake = pe.tasks.get("brake")
        names = "slalom", "lane", "masses", "brake"
        cases = {{name: (pe.tasks.get(name), None) for name in names}}
        cases["rates and delay"] = pe.Task(
            brake.problem.replace(control_rate_limits=(-1, 1), delay=2), brake.x0), None
        cases["receding"] = quadcopter.task(), 30
        cases["21 states"] = corridor(21), None

        def count(task, horizon, episodes):
            controller, before = pe.EP(task.problem, horizon=horizon), allocations()
            # From a set of starts, so that each episode makes its own cold solve.
            pe.simulate(controller, [task.x0] * 2, episodes=episodes, seed=0, threads=1)
            return allocations() - before

        print(json.dumps({{
            name: [min(count(*case, episodes) for _ in range(3)) for episodes in (1, 3)]
            for name, case in cases.items()
        }}))
    """
    counts = json.loads(python(code, LD_PRELOAD=str(library), OPENBLAS_NUM_THREADS="1"))
    for name, (one_episode, three_episodes) in counts.items():
        assert 0 < one_episode == three_episodes, name


def endless():
    return pe.tasks.get("drift").problem.replace(steps=None)


def large():
    """A single solve takes seconds."""
    rng = np.random.default_rng(0)
    plant = pe.Linear(np.linalg.qr(rng.standard_normal((64, 64)))[0], rng.standard_normal((64, 8)))
    return pe.EP(
        pe.Problem(plant, steps=3000, noise_cov=1, control_cost=1, constraints=pe.Bounds(-5, 9))
    )


LONG_CALLS = {
    "many episodes": lambda: pe.simulate(
        pe.EP(endless(), horizon=30), [0, 0], steps=60, episodes=10**7
    ),
    "one thread": lambda: pe.simulate(
        pe.EP(endless(), horizon=30), [0, 0], steps=60, episodes=10**7, threads=1
    ),
    "one long episode": lambda: pe.simulate(
        pe.EP(endless().replace(constraints=()), horizon=30), [0, 0], steps=10**9, episodes=1
    ),
    "plan": lambda: large().plan(np.ones(64)),
    "control": lambda: large().control(np.ones(64), 0),
}


@contextlib.contextmanager
def ctrl_c_after(seconds):
    """The signal comes from another Python thread, so the call must also have released the GIL."""
    timer = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_stops_a_long_call(call, box):
    started = time.thread_time()  # unlike the clock on the wall, blind to other load
    with ctrl_c_after(0.3), pytest.raises(KeyboardInterrupt):
        LONG_CALLS[call]()
    assert time.thread_time() - started < 0.3 + (30 if SANITIZED else 1)
    assert len(pe.simulate(pe.EP(box), [0], episodes=4)) == 4


def test_a_controller_works_after_ctrl_c(box):
    controller = pe.EP(box.replace(steps=300_000, constraints=pe.Bounds(-1, 1)))

    def solve_for_ever():
        while True:
            controller.reset()
            controller.control([0.5], 0)

    with ctrl_c_after(0.1), pytest.raises(KeyboardInterrupt):
        solve_for_ever()
    short = pe.EP(box.replace(steps=1000, constraints=pe.Bounds(-1, 1)))
    assert controller.control([0.5], 0) == pytest.approx(
        short.plan([0.5]).control, abs=0.1 * BOX_DEVIATION
    )


def test_a_slow_run_shows_progress_on_a_terminal_and_ends_quietly_on_ctrl_c():
    screen, terminal = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "pathep",
        "run",
        "masses",
        "--episodes",
        "5000000",
        "--threads",
        "1",
    ]
    shown = b""
    with subprocess.Popen(
        command, stderr=terminal, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as child:
        try:
            while b"s left" not in shown and select.select([screen], [], [], 60)[0]:
                shown += os.read(screen, 4096)
            child.send_signal(signal.SIGINT)
            assert child.wait(60) == 130
            while select.select([screen], [], [], 0.2)[0]:
                shown += os.read(screen, 4096)
        finally:
            child.kill()
            os.close(screen)
            os.close(terminal)
    assert b"5,000,000 episodes" in shown
    assert shown.endswith(b"\r\x1b[K")


def test_no_progress_is_shown_off_a_terminal(capfd):
    with ctrl_c_after(1.3), pytest.raises(KeyboardInterrupt):
        LONG_CALLS["one thread"]()
    assert capfd.readouterr() == ("", "")


def test_threads_with_their_own_controllers_do_not_disturb_each_other():
    task = pe.tasks.get("lane")

    def work(seed):
        controller = pe.EP(task.problem)
        run = pe.simulate(controller, task.x0, episodes=30, seed=seed, threads=2)
        return np.r_[run.cost, controller.plan(task.x0 + seed / 100).control]

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(work, range(8))), [work(seed) for seed in range(8)])


def test_threads_that_share_a_controller_get_the_right_answer_or_a_clear_error(box):
    controller = pe.EP(box.replace(steps=3000, constraints=pe.Bounds(-1, 1)))
    expected = controller.plan([0.5]).control

    def work(index):
        try:
            return controller.plan([0.5]).control if index % 2 else controller.control([0.5], 0)
        except RuntimeError as error:
            return str(error)

    with ThreadPoolExecutor(4) as pool:
        for result in [*pool.map(work, range(40)), controller.control([0.5], 0)]:
            if isinstance(result, str):
                assert "already in a call" in result
            else:
                assert result == pytest.approx(expected, abs=0.1 * BOX_DEVIATION)


def test_a_forked_child_can_use_threads_again(python):
    code = """
        import os, signal, pathep as pe
        controller = pe.EP(pe.tasks.get("slalom").problem)
        def total():
            return pe.simulate(controller, [0], episodes=50, seed=0, threads=2).cost.sum()
        before = total()
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if total() == before else 1)
        print(os.wait()[1], total() == before)
    """
    assert python(code).split() == ["0", "True"]
