"""What a verdict on a network rests on. It chooses nothing that soundness needs, and imports no search."""
