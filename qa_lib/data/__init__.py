"""Questions, the files they come in, and the demo corpus."""
