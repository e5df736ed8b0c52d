"""A phone without hardware: its cameras, app, shell and adbd, behind a real adb server."""
