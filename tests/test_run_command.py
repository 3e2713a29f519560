"""`pathep run`."""

import re

import pytest

import pathep as pe
from pathep.commands import main


def test_it_prints_success_with_its_interval_cost_and_time(capsys):
    assert main(["run", "slalom", "--margin", "3"]) == 0
    printed = capsys.readouterr().out
    pattern = r"success ([\d.]+)% \(95% interval ([\d.]+)% to ([\d.]+)%\), mean cost ([\d.]+)"
    success, low, high, cost = map(float, re.search(pattern, printed).groups())
    assert 99 < low < success <= high <= 100
    assert cost == pytest.approx(20.4, rel=0.03)
    assert re.search(r"time per step: [\d.]+ µs", printed)


def test_its_options_reach_the_simulation(capsys):
    options = ["--episodes", "300", "--seed", "5", "--margin", "0", "--threads", "1"]
    assert main(["run", "lane", *options]) == 0
    task = pe.tasks.get("lane")
    expected = pe.simulate(pe.EP(task.problem, margin=0), task.x0, episodes=300, seed=5)
    assert str(expected) in capsys.readouterr().out


@pytest.mark.parametrize("name", pe.tasks.names())
def test_every_task_runs(name, capsys):
    assert main(["run", name, "--episodes", "3"]) == 0
    assert "3 episodes" in capsys.readouterr().out


@pytest.mark.parametrize("option", ["episodes", "seed", "margin", "threads"])
def test_a_bad_value_gets_one_line_that_names_it(option, capsys):
    assert main(["run", "slalom", f"--{option}", "-1"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert option in line


@pytest.mark.parametrize(("arguments", "hint"), [([], "run"), (["run", "slaloms"], "funnel")])
def test_a_wrong_name_gets_the_choices(arguments, hint, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert hint in capsys.readouterr().err
