"""A spec's blocks as one typed graph of nodes, and passes through that graph."""
