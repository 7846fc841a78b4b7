"""What can run a probe. `isolated.IsolatedTarget` runs any of them in a process of its own."""
