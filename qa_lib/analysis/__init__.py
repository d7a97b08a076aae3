"""Predictions and what can be learned from them, for any system."""
