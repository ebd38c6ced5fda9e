"""A study on disk: what is there, what is out of date, and the jobs that mend it."""
