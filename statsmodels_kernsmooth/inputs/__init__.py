"""The one place where users' data and options are checked and converted."""
