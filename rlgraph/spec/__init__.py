"""Reads YAML into located values, and checks them against the kinds of value that keys take."""
