"""A quadcopter, linearised at hover, chases a target round a square with a receding horizon.

The state is the position (x, y, z), the angles (roll, pitch, yaw), and the rates of those six.
The controls are the four rotors' thrusts in newtons: front (+x), left (+y), back and right.
For small angles about hover, where the thrusts sum to m g:

    ẍ = g pitch        J roll″  = arm (left − right)
    ÿ = −g roll        J pitch″ = arm (back − front)
    z̈ = Σ thrust / m − g        2 J yaw″ = drag (front − left + back − right)
"""

import numpy as np

import pathep as pe

MASS = 1.0  # kg
ARM = 0.2  # m
INERTIA = MASS * ARM**2 / 4  # kg m², about x and y, with half of the mass at the rotors
DRAG = 0.02  # m: a rotor's torque per thrust
GRAVITY = 9.81  # m/s²
TILT = 0.35  # rad
DT = 0.05  # s
HORIZON = 30
STEPS = 400
CORNERS = [(4, 0), (4, 4), (0, 4), (0, 0), (4, 0)]  # four seconds each


def dynamics() -> pe.Linear:
    A, B, offset = np.eye(12, k=6), np.zeros((12, 4)), np.zeros(12)
    A[6, 4], A[7, 3] = GRAVITY, -GRAVITY
    B[8], offset[8] = 1 / MASS, -GRAVITY
    B[9] = np.array([0, 1, 0, -1]) * ARM / INERTIA
    B[10] = np.array([-1, 0, 1, 0]) * ARM / INERTIA
    B[11] = np.array([1, -1, 1, -1]) * DRAG / (2 * INERTIA)
    return pe.Linear(A, B, offset)


def task() -> pe.Task:
    """Twenty seconds of flight, from a hover at the origin."""
    target = np.zeros((STEPS, 12))
    target[:, :2] = np.repeat(CORNERS, STEPS // len(CORNERS), axis=0)
    weights = np.repeat([10, 1, 1, 0.1], 3)  # position, angles, velocity, angular rates
    problem = pe.Problem.from_continuous(
        dynamics(),
        dt=DT,
        steps=STEPS,
        noise_intensity=0.05**2 * DT,  # 0.05 N a step on each rotor
        disturbance_intensity=np.repeat([0, 0, 0.03**2 / DT, 0], 3),  # gusts of 0.03 m/s a step
        control_cost=pe.Quadratic(1, target=MASS * GRAVITY / 4),
        state_cost=pe.Quadratic(weights, target),
        control_limits=(0, 5),
        constraints=[pe.Bounds(-TILT, TILT, matrix=np.eye(12)[3:5])],
    )
    return pe.Task(problem, np.zeros(12))


def main() -> None:
    flight = task()
    controller = pe.EP(flight.problem, horizon=HORIZON)
    run = pe.simulate(controller, flight.x0, episodes=50, seed=0, paths=True)
    print(run)
    print(f"largest tilt: {np.abs(run.states[run.success, :, 3:5]).max():.3f} rad of {TILT}")
    print(f"thrusts: {run.controls[run.success].min():.2f} to {run.controls.max():.2f} N")


if __name__ == "__main__":
    main()
