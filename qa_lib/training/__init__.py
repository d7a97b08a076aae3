"""The training loop, stored runs and the Bayesian search."""
