"""The five factors, one module each, and their grid. A level is one entry of its module's table."""
