"""The gates' figures, and an audit of the simulations."""
