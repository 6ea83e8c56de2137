"""Tables from files: reading them, ingesting fills and quotes, and splitting them by day."""
