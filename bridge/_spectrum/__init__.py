"""`sinc spectrum`: a model's outputs as signals, beside the right labels and the shipped reference."""
