"""The one simulator behind other libraries' interfaces."""
