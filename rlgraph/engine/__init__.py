"""Lowers programs to tables of instructions, and runs them on one cached Numba interpreter."""
