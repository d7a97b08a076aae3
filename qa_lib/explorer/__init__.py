"""The error explorer, as a widget and as one offline page."""
