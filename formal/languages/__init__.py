"""Formal languages, each as a counter machine and as a grammar."""
