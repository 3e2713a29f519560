"""Swing up and hold Gymnasium's Pendulum-v1, whose motor is too weak to lift it directly.

python examples/pendulum.py [--episodes 100]
"""

import argparse

import gymnasium
import numpy as np

import pathep as pe

DT = 0.05
TOP_SPEED = 8.0
HORIZON = 45


def step(x: np.ndarray, u: np.ndarray) -> np.ndarray:
    """The environment's own equations; the angle is 0 upright."""
    speed = np.clip(x[:, 1] + (15 * np.sin(x[:, 0]) + 3 * u[:, 0]) * DT, -TOP_SPEED, TOP_SPEED)
    return np.column_stack([x[:, 0] + speed * DT, speed])


def controller() -> pe.EP:
    problem = pe.Problem(
        pe.Nonlinear(step, states=2, controls=1, angles=[0]),
        steps=None,
        noise_cov=0,
        control_cost=0.002,  # the reward is −(angle² + 0.1 speed² + 0.001 torque²)
        state_cost=pe.Quadratic((2, 0.2)),
        control_limits=(-2, 2),
    )
    return pe.EP(problem, horizon=HORIZON)


def episode_return(env: gymnasium.Env, ep: pe.EP, seed: int) -> float:
    (cos, sin, speed), _ = env.reset(seed=seed)
    ep.reset()
    total = 0.0
    for t in range(env.spec.max_episode_steps):
        torque = ep.control([np.arctan2(sin, cos), speed], t)
        (cos, sin, speed), reward, *_ = env.step(torque)
        total += reward
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=5)
    episodes = parser.parse_args().episodes
    env, ep = gymnasium.make("Pendulum-v1"), controller()
    returns = [episode_return(env, ep, seed) for seed in range(episodes)]
    print(f"mean return over seeds 0 to {episodes - 1}: {np.mean(returns):.1f}")


if __name__ == "__main__":
    main()
