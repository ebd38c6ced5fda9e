"""Reading what earlier releases stored. No other part of the pipeline knows their formats."""
