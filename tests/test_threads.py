"""Python's threads, and fork."""

import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pathep as pe

BOX_DEVIATION = 10  # of the noise on one step's control


def test_threads_with_their_own_controllers_do_not_disturb_each_other():
    task = pe.tasks.get("lane")

    def work(seed):
        controller = pe.EP(task.problem)
        run = pe.simulate(controller, task.x0, episodes=30, seed=seed, threads=2)
        return np.r_[run.cost, controller.plan(task.x0 + seed / 100).control]

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(work, range(8))), [work(seed) for seed in range(8)])


SHARED = {
    "EP": lambda problem: pe.EP(problem.replace(steps=3000)),
    "MonteCarlo": lambda problem: pe.MonteCarlo(problem, samples=10_000, guided=True, seed=0),
    "Grid": lambda problem: pe.Grid(problem, nodes=256),
    "FixedWalls": pe.FixedWalls,
}


@pytest.mark.parametrize("kind", SHARED)
def test_threads_that_share_a_controller_get_the_right_answer_or_a_clear_error(kind, box):
    walls = pe.Bounds(-1, 1)
    controller = SHARED[kind](box.replace(constraints=walls))

    def simulate():
        run = pe.simulate(controller, [0.8], episodes=2, steps=1, paths=True)
        return run.controls[0, 0]

    expected = controller.plan([0.8]).control
    calls = [
        lambda: controller.plan([0.8]).control,
        lambda: controller.control([0.8], 0),
        lambda: pickle.loads(pickle.dumps(controller)).control([0.8], 0),
        lambda: controller.update(constraints=walls),
        lambda: controller.diagnosis,
        controller.reset,
        simulate,
    ]

    def insist(call):
        while True:
            try:
                return call()
            except RuntimeError as error:
                if "already in a call" not in str(error):
                    raise
                time.sleep(0.001)

    with ThreadPoolExecutor(4) as pool:
        controls = [found for found in pool.map(insist, calls * 3) if found is not None]
    assert abs(expected[0]) > 0.2 * BOX_DEVIATION
    assert_allclose(controls, [expected] * 12, atol=0.1 * BOX_DEVIATION)


def test_updates_from_two_threads_are_both_kept(box):
    controller = pe.EP(box)
    inside = threading.Event()

    def slow_constraints():
        inside.set()
        time.sleep(0.05)
        yield pe.Bounds(-3, 3)

    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(controller.update, constraints=slow_constraints())
        inside.wait()
        controller.update(state_cost=pe.Quadratic(1))
        slow.result()
    assert controller.problem.constraints[0].upper == 3
    assert controller.problem.state_cost is not None


@pytest.mark.parametrize(
    "call",
    [
        "pe.EP(linear).plan([0])",
        "pe.EP(nonlinear).plan([0])",
        "pe.simulate(pe.EP(linear), [0], episodes=10**6, threads=2)",
    ],
)
def test_python_can_exit_while_a_daemon_thread_is_in_a_call(python, call):
    code = f"""
        import sys, threading, time, pathep as pe
        linear = pe.tasks.get("slalom").problem
        nonlinear = linear.replace(dynamics=pe.Nonlinear(lambda x, u: x + u / 100, 1, 1))

        def work():
            while True:
                {call}

        class SlowToGo:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        sys.slow = SlowToGo()
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1)
        print("leaving")
    """
    assert python(code) == "leaving\n"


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
