"""What the notebooks share: profiles, result tables and the runner."""
