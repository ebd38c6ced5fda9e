"""The stock models that an encoding can be added to, one module each."""
