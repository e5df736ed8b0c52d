"""Running a take, in a terminal or in a window."""
