"""What a user is told, as values, JSON and text."""
