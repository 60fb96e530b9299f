"""Plants to be steered to a target. `loop` is what they share, around a linear model or an FMU."""
