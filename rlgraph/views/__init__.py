"""Pictures and pages of specs and runs."""
