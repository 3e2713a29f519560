"""The same bits from threads, processes and Dask."""

import os
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest

import pathep as pe
from pathep import _campaign

SHORT = pe.tasks.get("slalom", steps=10, noise_intensity=0.1)
LANE = pe.tasks.get("lane")


@pytest.fixture(scope="module")
def dask_client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(params=["threads", "processes", "dask"])
def executor(request):
    if request.param == "dask":
        yield request.getfixturevalue("dask_client").get_executor()
    else:
        with (ThreadPoolExecutor if request.param == "threads" else ProcessPoolExecutor)(2) as pool:
            yield pool


def assert_same(one, other):
    np.testing.assert_equal(asdict(one), asdict(other))


class Integrator:
    """A controller with a memory, which threads must not share."""

    def reset(self):
        self.total = 0.0

    def control(self, x, t):
        self.total += x[0]
        time.sleep(0)
        return -x - 0.1 * self.total


class Broken(Integrator):
    def control(self, x, t):
        raise KeyError("the user's own")


class Dying(Integrator):
    def control(self, x, t):
        os._exit(1)


def test_simulate(executor):
    controller, starts = pe.EP(LANE.problem, margin=1), [LANE.x0, LANE.x0 + 0.1]
    options = {"episodes": 101, "seed": 3, "paths": True}
    here = pe.simulate(controller, starts, threads=2, **options)
    assert here.failures > 0
    assert_same(here, pe.simulate(controller, starts, executor=executor, **options))


def test_calibrate(executor):
    here = pe.calibrate(SHORT.problem, SHORT.x0, risk=0.1, seed=3, threads=2)
    there = pe.calibrate(SHORT.problem, SHORT.x0, risk=0.1, seed=3, executor=executor)
    assert (here.margin, here.certificate) == (there.margin, there.certificate)


def test_a_foreign_controller(executor):
    options = {"episodes": 60, "seed": 3, "plant": SHORT.problem}
    assert_same(
        pe.simulate(Integrator(), SHORT.x0, **options),
        pe.simulate(Integrator(), SHORT.x0, executor=executor, **options),
    )
    with pytest.raises(KeyError, match="the user's own"):
        pe.simulate(Broken(), SHORT.x0, executor=executor, **options)


def test_more_pieces_than_may_be_in_flight(monkeypatch):
    monkeypatch.setattr(_campaign, "_PIECES_IN_FLIGHT", 3)
    controller = pe.EP(SHORT.problem)
    with ThreadPoolExecutor(2) as pool:
        there = pe.simulate(controller, SHORT.x0, seed=0, executor=pool)
    assert_same(there, pe.simulate(controller, SHORT.x0, seed=0))


def test_a_dask_worker_killed_mid_run_changes_nothing(dask_client):
    """The worker is killed from inside a piece, so that its work is certainly lost."""
    victim = next(iter(dask_client.run(os.getpid).values()))

    class Fatal(pe.EP):
        def __setstate__(self, state):
            super().__setstate__(state)
            self.calls = 0

        def reset(self):
            self.calls += 1
            if os.getpid() == victim and self.calls == 5:
                os.kill(victim, signal.SIGKILL)
            super().reset()

    controller, options = Fatal(SHORT.problem), {"episodes": 400, "seed": 3}
    there = pe.simulate(controller, SHORT.x0, executor=dask_client.get_executor(), **options)
    dask_client.wait_for_workers(2, timeout=60)
    assert victim not in dask_client.run(os.getpid).values()
    assert_same(there, pe.simulate(pe.EP(SHORT.problem), SHORT.x0, **options))


def test_a_process_pool_that_loses_a_worker_raises():
    with ProcessPoolExecutor(2) as pool, pytest.raises(BrokenExecutor):
        pe.simulate(Dying(), SHORT.x0, plant=SHORT.problem, executor=pool)


def test_an_interrupt_cancels_the_pieces_that_wait():
    submitted = []

    class Recording(ThreadPoolExecutor):
        def submit(self, *arguments):
            submitted.append(super().submit(*arguments))
            return submitted[-1]

    main = threading.main_thread().ident
    with Recording(1) as pool:
        threading.Timer(0.2, signal.pthread_kill, (main, signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            pe.simulate(pe.EP(LANE.problem), LANE.x0, episodes=100_000, executor=pool)
    assert sum(future.cancelled() for future in submitted) > len(submitted) / 2
