"""Many runs of one spec or several: settings times seeds, on local cores or a cluster, ranked."""
