"""Input scaling, actors and critics."""
