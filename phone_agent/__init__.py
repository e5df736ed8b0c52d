"""The Android app, its protocol, its ADB client and a simulated phone."""
