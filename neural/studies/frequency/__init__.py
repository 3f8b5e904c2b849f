"""Ishii, Ueda and Miyao's study of how fast a recurrent network's output changes."""
