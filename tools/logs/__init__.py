"""The logs, peers and timings behind the results on learning from logs."""
