"""A desk's logs: their files, and what can be estimated from them."""
