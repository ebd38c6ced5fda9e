"""Reading and migrating what earlier releases stored, so that the rest sees today's formats."""
