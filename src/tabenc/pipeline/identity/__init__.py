"""What determines a result: its settings, the checksums of its files, and its code."""
