"""The analyst's edits. Each is one undo step."""
