"""Many runs of one spec: settings times seeds, on local cores or a cluster, ranked."""
