"""Sweeps: variants of one recipe, over seeds, run side by side and shown in one table."""
