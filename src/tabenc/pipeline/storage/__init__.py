"""Where results lie, and the records that say what they were made from."""
