"""A policy in C99 that allocates nothing and needs only libm."""
