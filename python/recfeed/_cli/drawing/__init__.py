"""The pictures on the sheet of `preview`."""
