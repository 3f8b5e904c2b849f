"""One ReLU cell at batch size 1, with the forward pass, the gradient and Adam in one kernel."""
