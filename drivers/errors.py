"""The failure of a sensor or its port."""

from m3pd.sync.errors import M3pdError


class DeviceError(M3pdError):
    """A sensor cannot be reached, or has gone. Connecting again later may succeed."""
