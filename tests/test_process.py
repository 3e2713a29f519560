"""pathep inside a process: vector levels, imports and allocation."""

import json
import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import pathep as pe
from pathep._native import usable_levels

TOP = Path(__file__).parents[1]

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


@pytest.mark.unsanitized("qemu cannot map its shadow memory")
@pytest.mark.skipif(
    not shutil.which("qemu-x86_64-static")
    or platform.machine() != "x86_64"
    or "generic" not in usable_levels(),
    reason="needs qemu-user-static and the generic level",
)
def test_a_cpu_without_avx_gets_the_generic_level_and_the_same_answers(python):
    launcher = ["qemu-x86_64-static", "-cpu", "Nehalem"]
    # An inherited OPENBLAS_CORETYPE would make NumPy itself use AVX.
    level, values = json.loads(
        python(FINGERPRINT, launcher=launcher, PATHEP_VECTOR_LEVEL="", OPENBLAS_CORETYPE="Nehalem")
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


@pytest.mark.unsanitized("it owns malloc")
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
