"""Readers: an embedder and a head over sliding windows."""
