"""Ctrl-C, and the progress line of slow calls."""

import contextlib
import itertools
import os
import pty
import select
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pathep as pe

BOX_DEVIATION = 10  # of the noise on one step's control


def endless():
    return pe.tasks.get("drift").problem.replace(steps=None)


def wide(states, steps, **options):
    rng = np.random.default_rng(0)
    turn = 0.99 * np.linalg.qr(rng.standard_normal((states, states)))[0]
    plant = pe.Linear(turn, rng.standard_normal((states, 8)) / 3)
    options = {"constraints": pe.Bounds(-5, 9)} | options
    return pe.Problem(plant, steps=steps, noise_cov=1, control_cost=1, **options)


def walk(steps):
    return pe.tasks.get("fixed").problem.replace(steps=steps, constraints=pe.Bounds(-1, 1))


def ring(points):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.c_[np.cos(angles), np.sin(angles)]


def among_polygons():
    return wide(2, 20, constraints=[pe.Polygon(ring(1024) + centre) for centre in 1.1 * ring(4)])


def episodes(**options):
    return partial(pe.simulate, pe.EP(endless(), horizon=30), [0, 0], steps=60, **options)


def first(method, controller):
    return partial(getattr(controller, method), np.full(controller.problem.states, 0.05), 0)


def many_rows():
    return pe.Bounds(-9, 9, np.random.default_rng(0).standard_normal((4096, 256)))


# Each makes a call that takes from seconds to days.
LONG_CALLS = {
    "many episodes": lambda: episodes(episodes=10**7),
    "one thread": lambda: episodes(episodes=10**7, threads=1),
    "one long episode": lambda: partial(
        pe.simulate,
        pe.EP(endless().replace(constraints=()), horizon=30),
        [0, 0],
        steps=10**9,
        episodes=1,
    ),
    "calibrate": lambda: partial(pe.calibrate, walk(100), [0], risk=1e-6),
    "risk_curve": lambda: partial(pe.risk_curve, walk(100), [0], episodes=10**9),
    "plan": lambda: first("plan", pe.EP(wide(64, 3000))),
    "control": lambda: first("control", pe.EP(wide(512, 30))),
    "long delay": lambda: first("plan", pe.EP(wide(64, 3000, delay=1000))),
    "building": lambda: partial(pe.EP, wide(256, 10, constraints=many_rows())),
    "update": lambda: partial(pe.EP(wide(256, 10)).update, constraints=many_rows()),
    "many samples": lambda: first("plan", pe.MonteCarlo(walk(100), samples=10**9, threads=2)),
    "wide samples": lambda: first("control", pe.MonteCarlo(wide(256, 2), samples=10**8, threads=2)),
    "samples among polygons": lambda: first(
        "control", pe.MonteCarlo(among_polygons(), samples=10**9, margin=0, threads=2)
    ),
    "grid": lambda: first("control", pe.Grid(walk(100), nodes=10**6)),
    "fixed walls": lambda: first("plan", pe.FixedWalls(walk(10**8))),
    "locate": lambda: partial(pe.Corridor(ring(10**4), 0.1, 0.1).locate, np.zeros((10**6, 2))),
}


@contextlib.contextmanager
def ctrl_c_after(seconds):
    """Ctrl-C's handler, called once this process has worked for so long."""
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call(name, box, sanitized):
    call = LONG_CALLS[name]()
    started = time.thread_time()  # unlike the clock on the wall, blind to other load
    with ctrl_c_after(0.3), pytest.raises(KeyboardInterrupt):
        call()
    assert time.thread_time() - started < 0.3 + (30 if sanitized else 1)
    assert len(pe.simulate(pe.EP(box), [0], episodes=4)) == 4


def test_a_long_call_lets_other_threads_run():
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    call = LONG_CALLS["many samples"]()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        call()


def test_an_interrupted_update_is_made_wholly_or_not_at_all(box):
    controller = pe.EP(box)
    limits = [pe.Bounds(-width, 1) for width in (0.2, 2)]
    expected = {}
    for limit in limits:
        controller.update(constraints=limit)
        expected[limit.lower.item()] = controller.plan([0]).control

    def update_for_ever():
        for limit in itertools.cycle(limits):
            controller.update(constraints=limit)

    for _ in range(40):
        with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.002):
            update_for_ever()
        stated = controller.problem.constraints[0].lower.item()
        assert_array_equal(controller.plan([0]).control, expected[stated])


def test_a_controller_works_after_ctrl_c(box):
    controller = pe.EP(box.replace(steps=300_000, constraints=pe.Bounds(-1, 1)), margin=3)

    def solve_for_ever():
        while True:
            controller.reset()
            controller.control([0.5], 0)

    with ctrl_c_after(0.1), pytest.raises(KeyboardInterrupt):
        solve_for_ever()
    short = pe.EP(box.replace(steps=1000, constraints=pe.Bounds(-1, 1)), margin=3)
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
        LONG_CALLS["one thread"]()()
    assert capfd.readouterr() == ("", "")
