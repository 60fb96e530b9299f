"""Trains the shipped specs on fixed seeds, and writes docs/results.md from what it measured."""
