"""Writing certificates, and tying one to a model file. The checker is `proofs.certificate`."""
