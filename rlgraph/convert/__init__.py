"""Turns an agent of Marco Marini's Wheelly robot (m-marini/wheellyj) into a `td_ac` spec."""

from rlgraph.convert.conversion import Conversion

__all__ = ["Conversion"]
