"""The other controllers and solvers that pathep is compared with."""
