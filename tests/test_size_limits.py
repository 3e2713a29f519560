"""The limits in docs/problems.md, in a process that has little memory to spare."""

import json
import sys

import pytest

pytestmark = [
    pytest.mark.unsanitized("its shadow memory does not fit under a cap"),
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
]

# Each call, and a word of its refusal.
PAST_A_LIMIT = {
    "pe.Linear(np.ones(513), 1)": "states",
    "pe.Linear(np.broadcast_to(0.0, (10**5, 10**5)), 1)": "A would take",
    "pe.Linear(1, np.ones((1, 513)))": "controls",
    "pe.Nonlinear(np.add, 10**6, 1)": "states",
    "walk(10**9 + 1)": "steps",
    "walk(9, delay=1001)": "delay",
    "walk(9, constraints=pe.Bounds(0, 1, np.ones((4097, 1))))": "rows",
    "walk(9, constraints=[pe.Bounds(0, 1)] * 4097)": "rows",
    "pe.EP(walk(10**9))": "GiB",
    "pe.EP(walk(None), horizon=10**9)": "GiB",
    "pe.EP(walk(1000, states=512))": "GiB",
    "pe.MonteCarlo(walk(9), samples=10**9 + 1)": "samples",
    "pe.MonteCarlo(walk(10**9))": "GiB",
    "pe.MonteCarlo(walk(9, 2, constraints=[pe.Disc([5, 5], 1)] * 4096), samples=10**9)": "GiB",
    "pe.MonteCarlo(walk(1000), samples=10**9, threads=1).plan([0])": "GiB",
    "pe.Grid(walk(9), nodes=10**6 + 1)": "nodes",
    "pe.Grid(walk(9, states=2), nodes=10**6)": "GiB",
    "pe.FixedWalls(walk(10**9)).plan([0])": "GiB",
    "pe.simulate(small, [0], episodes=10**8 + 1)": "episodes",
    "pe.simulate(small, [0], episodes=10**8, paths=True)": "GiB",
    "pe.simulate(small, [0], threads=1025)": "threads",
    "pe.calibrate(walk(9), [0], risk=0.1, episodes=10**9 + 1)": "episodes",
    "pe.calibrate(walk(9), [0], risk=1e-9)": "risk",
    "pe.risk_curve(walk(9), [0], episodes=10**9 + 1)": "episodes",
    "pe.truncated_moments(np.zeros((10**5, 1)), np.ones(10**5), 0, 1)": "GiB",
}

WITHIN_THE_LIMITS = [
    "pe.EP(walk(3 * 10**6))",
    "pe.EP(walk(80, states=512))",
    "pe.MonteCarlo(walk(200), samples=10**9, threads=2).plan([0])",
    "(c := pe.MonteCarlo(walk(3000), samples=10**6, threads=2)).control([0], 2999), c.plan([0])",
    "c.control([0], 2999), c.plan([0])",
    "pe.Grid(walk(2, states=2), nodes=16000).plan([0, 0])",
    "pe.FixedWalls(walk(10**8)).plan([0])",
    "pe.simulate(small, [0], episodes=10**8)",
    "pe.simulate(small, [0], episodes=10**7, paths=True)",
    "pe.truncated_moments(np.zeros((10**4, 1)), np.ones(10**4), 0, 1)",
]


@pytest.fixture
def errors_of(python):
    """Makes the calls with 200 MB to spare, each followed by one that must work."""

    def run(calls):
        code = f"""
            import json, resource, numpy as np, pathep as pe

            def walk(steps, states=1, constraints=pe.Bounds(-1, 1), **options):
                plant = pe.Linear(np.eye(states), 0.1)
                options |= dict(noise_cov=1, control_cost=1, constraints=constraints)
                return pe.Problem(plant, steps=steps, **options)

            small, errors = pe.EP(walk(9)), []
            def costs():
                return pe.simulate(small, [0], episodes=9, seed=0, threads=2).cost.tolist()
            expected = costs()
            pages = int(open("/proc/self/statm").read().split()[0])
            cap = pages * resource.getpagesize() + 200 * 2**20
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
            for call in {list(calls)!r}:
                try:
                    eval(call)
                    errors.append("none")
                except Exception as error:
                    errors.append(f"{{type(error).__name__}}: {{error}}")
                assert costs() == expected
            print(json.dumps(errors))
        """
        errors = json.loads(python(code, OPENBLAS_NUM_THREADS="1"))
        return dict(zip(calls, errors, strict=True))

    return run


def test_input_past_a_limit_is_refused_before_anything_is_allocated(errors_of):
    for call, error in errors_of(PAST_A_LIMIT).items():
        assert error.startswith("ValueError"), call
        assert PAST_A_LIMIT[call] in error, call


def test_input_that_does_not_fit_this_machine_raises_memory_error(errors_of):
    for call, error in errors_of(WITHIN_THE_LIMITS).items():
        assert "MemoryError" in error, call


def test_threads_that_the_system_refuses_give_an_error_and_no_hang(errors_of):
    [error] = errors_of(["pe.simulate(small, [0], episodes=2000, threads=1024)"]).values()
    assert error.startswith("RuntimeError: the system would not start so many threads")
