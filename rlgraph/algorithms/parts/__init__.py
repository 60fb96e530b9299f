"""What the algorithms share: clocks, distributions, optimisers, replay and rollouts."""
