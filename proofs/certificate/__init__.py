"""The certificate checker: `parsing.parse`, then `checker.check`. docs/methods/checker.md has its arguments.

It imports formal's value types and, for wider networks, its enclosure kernel: nothing that searches or decides.
"""
