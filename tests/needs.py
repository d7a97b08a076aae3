import os

import pytest


def need(present, reason):
    """Skip for want of something that a user may lack. In CI that fails, so that no test goes unrun."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
