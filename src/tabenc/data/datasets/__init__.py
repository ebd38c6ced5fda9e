"""The public data sets: fetching their archives, and reading them as examples."""
