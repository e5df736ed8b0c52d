"""Testing a whole rig at once, and saying how to mend each problem."""
