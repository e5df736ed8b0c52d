"""The one exception that users are meant to read."""


class M3pdError(Exception):
    """A problem the user can mend. Its message names the thing, the cause and the way out."""
