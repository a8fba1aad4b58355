"""The `local-labeler` command line."""
