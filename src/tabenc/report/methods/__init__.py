"""The methods section that a report offers for a paper."""
