"""`sinc repair`'s path: read, mend or fine-tune, write, and read back."""
