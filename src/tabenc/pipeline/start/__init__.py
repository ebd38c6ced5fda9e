"""What a start of the workflow does before any job: it plans, gives notice and freezes the code."""
