"""Finding an answer where there is no closed form, and measuring its error by playing it."""
