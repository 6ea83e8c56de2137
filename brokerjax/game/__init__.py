"""Where a user's piece imports its base class from."""
