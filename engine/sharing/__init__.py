"""Working with colleagues: handing out an area, merging work back, and models as files."""
