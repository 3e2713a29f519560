"""The samplers' speed, memory and accuracy: `python -m bench.samplers [part ...]`."""

import multiprocessing
import os
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import pathep as pe
from bench._parts import chosen_parts
from bench._timing import duration, print_table, seconds_per_call
from bench.peers.samplers import jax_rollouts, numba_sampler, scipy_survival
from pathep._native import core

SAMPLES = 50_000
WANTED_ERROR = 0.005


def rms(values: object) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def sampler(task: pe.Task, **options: object) -> pe.MonteCarlo:
    return pe.MonteCarlo(task.problem, **{"margin": 0, "seed": 0, "threads": 1} | options)


def keep_to_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def throughput() -> None:
    keep_to_one_core()
    rows = []
    for name in ("slalom", "lane", "masses"):
        task = pe.tasks.get(name)
        own = seconds_per_call(partial(sampler(task).control, task.x0, 0))
        numba = seconds_per_call(numba_sampler(task, SAMPLES, core.count_islands(SAMPLES)))
        jax = min(
            seconds_per_call(jax_rollouts(task, SAMPLES, generator))
            for generator in ("threefry2x32", "rbg")
        )
        rates = [SAMPLES * task.problem.steps / seconds / 1e6 for seconds in (own, numba, jax)]
        rows.append([name, *rates, numba / own, jax / own])
    header = ["task", "pathep", "numba", "JAX", "over numba", "over JAX"]
    print_table("Million sample-steps a second, on one core", header, rows)


def threads() -> None:
    def gain(task: pe.Task, **options: object) -> float:
        one, two = (
            seconds_per_call(partial(sampler(task, threads=count, **options).control, task.x0, 0))
            for count in (1, 2)
        )
        return one / two

    rows = []
    for name in ("slalom", "lane", "masses"):
        task = pe.tasks.get(name)
        rows.append([name, gain(task), gain(task, samples=500_000), gain(task, guided=True)])
    print_table("Two threads over one", ["task", "50,000", "500,000", "50,000 guided"], rows)


def memory() -> None:
    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3

    task, before = pe.tasks.get("lane"), peak()
    controller, rows = sampler(task, samples=10**6, threads=None), []
    for call in (controller.control, controller.plan):
        call(task.x0, 0)
        rows.append([call.__name__, peak() - before, peak()])
    print_table("A million samples on lane, MB", ["call", "added", "whole process"], rows)


def survival() -> None:
    """Each method's error is measured over seeds, at about the size that it needs."""
    keep_to_one_core()
    task = pe.tasks.get("slalom")
    exact = np.exp(pe.Grid(task.problem, margin=0).plan(task.x0).log_evidence)

    def by_sampler(guided: bool, samples: int, seed: int) -> float:
        plan = sampler(task, samples=samples, guided=guided, seed=seed).plan(task.x0)
        return float(np.exp(plan.log_evidence))

    methods: list[tuple[str, Callable[[int, int], float], int, int]] = [
        ("guided", partial(by_sampler, True), 8000, 200),
        ("plain", partial(by_sampler, False), 50_000, 200),
        ("SciPy", partial(scipy_survival, task), 15_000, 40),
    ]
    rows = []
    for name, estimate, size, seeds in methods:
        error = rms([estimate(size, seed) / exact - 1 for seed in range(seeds)])
        seconds = seconds_per_call(partial(estimate, size, 0))
        seconds *= (error / WANTED_ERROR) ** 2
        rows.append([name, f"{size:,}", f"{error:.2%}", seconds])
    print_table(
        "The survival probability of slalom; times are scaled by the error squared",
        ["method", "samples", "rms error", "time to 0.5%", "over guided"],
        [[*row[:3], duration(row[3]), row[3] / rows[0][3]] for row in rows],
    )


def coverage() -> None:
    rows = []
    for name in ("fixed", "ramp", "slalom", "funnel"):
        task = pe.tasks.get(name, x0=0.3)
        exact = pe.Grid(task.problem, margin=0).plan(task.x0)
        for guided in (False, True):
            plans = [
                sampler(task, samples=10_000, guided=guided, seed=seed).plan(task.x0)
                for seed in range(200)
            ]
            misses = np.array(
                [[p.log_evidence - exact.log_evidence, *p.control - exact.control] for p in plans]
            )
            errors = np.array([[p.log_evidence_error, *p.control_error] for p in plans])
            row = [name, "guided" if guided else "plain"]
            for miss, error in zip(misses.T, errors.T, strict=True):
                bias = miss.mean() / miss.std() * np.sqrt(len(miss))
                row += [rms(miss), f"{bias:+.1f}", f"{np.mean(np.abs(miss) < 1.96 * error):.1%}"]
            rows.append(row)
    header = [f"{of} {what}" for of in ("log ψ", "u") for what in ("rms", "z", "covered")]
    title = "10,000 samples from x = 0.3 over 200 seeds; z is the mean miss in its standard errors"
    print_table(title, ["task", "sampler", *header], rows)


def obstacles() -> None:
    """The reference is the mean evidence of all the seeds."""
    rows = []
    for field in (None, 10, 11, 12):
        task = pe.tasks.get("discs", field=field)
        plans = [
            sampler(task, samples=5000, guided=True, seed=seed).plan(task.x0)
            for seed in range(100, 200)
        ]
        logs, errors = np.transpose([(p.log_evidence, p.log_evidence_error) for p in plans])
        misses = logs - np.logaddexp.reduce(logs) + np.log(len(logs))
        rows.append([field, rms(misses), f"{np.mean(np.abs(misses) < 1.96 * errors):.0%}"])
    title = "5,000 guided samples among discs, over 100 seeds"
    print_table(title, ["field", "log ψ rms", "covered"], rows)


def ball() -> None:
    task = pe.tasks.get("ball")
    exact = pe.Grid(task.problem, margin=0, nodes=256).plan(task.x0)
    rows = [["Grid", -exact.log_evidence, "", exact.control[0], ""]]
    for guided, samples, seeds in ((True, 1000, 200), (False, 10**6, 10)):
        plans = [
            sampler(task, samples=samples, guided=guided, seed=seed).plan(task.x0)
            for seed in range(seeds)
        ]
        values = np.array([plan.log_evidence for plan in plans])
        controls = np.array([plan.control[0] for plan in plans])
        rows.append(
            [
                f"{'guided' if guided else 'plain'}, {samples:,}",
                -values.mean(),
                rms(values - exact.log_evidence),
                controls.mean(),
                rms(controls - exact.control[0]),
            ]
        )
    print_table("ball from rest", ["method", "−log ψ", "rms error", "control", "rms error"], rows)


def main() -> None:
    for part in chosen_parts(
        __doc__, throughput, threads, memory, survival, coverage, obstacles, ball
    ):
        # A process each, as they pin themselves to a core and measure peak memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(part).result()


if __name__ == "__main__":
    main()
