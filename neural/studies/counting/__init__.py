"""The counting study of El-Naggar et al., with a verdict for every model."""
