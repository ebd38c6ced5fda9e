"""`tabenc selftest`: whether this machine trains correctly, and how fast. It needs no network."""
