"""The lemmas, and the terms in which they are stated."""
