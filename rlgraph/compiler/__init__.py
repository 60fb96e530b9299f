"""From a spec to an experiment (resolved spec, model, algorithm), and from that to programs."""
