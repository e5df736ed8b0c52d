"""The simulated rig, wired to one synthetic subject."""
