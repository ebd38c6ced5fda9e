"""A study on disk: what determines each result, where it lies, and the jobs that make it."""
