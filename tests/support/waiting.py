import time


def wait_until(condition, timeout_s=30):
    """Return the first true value of `condition()`. The timeout allows for a busy machine."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s"
        time.sleep(0.02)
    return value
