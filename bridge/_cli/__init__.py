"""The `sinc` command."""
