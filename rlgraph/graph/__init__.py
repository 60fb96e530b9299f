"""The one form that every pass reads: programs of primitive ops over tensors and variables."""
