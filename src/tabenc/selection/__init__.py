"""Answering by selecting cells: what a selection answers, and which selections give an answer."""
