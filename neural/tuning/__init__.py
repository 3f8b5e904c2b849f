"""Fine-tuning any network on the strings that it gets wrong. Nothing here is trusted: the verifier judges it."""
