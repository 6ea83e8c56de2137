"""Games: what one must provide, and those that come with the package."""
