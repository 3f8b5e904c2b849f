"""Training that ends in a proof. It sees labelled strings and the verifier's answers, and nothing of the machine."""
