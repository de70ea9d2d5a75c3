"""Ray itself: starting or joining a cluster, checking it, and submitting jobs to it."""
