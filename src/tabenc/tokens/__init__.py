"""From a table and a question to the arrays that a model is given; answers to text and back."""
