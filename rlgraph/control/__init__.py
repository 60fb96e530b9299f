"""A plant's step responses and their measures, under a policy and under classical controllers."""
