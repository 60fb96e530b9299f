"""What an agent has lived through: the clock, the buffer, and ways to read it."""
