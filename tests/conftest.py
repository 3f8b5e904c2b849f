import os
import signal

from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=20_000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# Keras reads this when it is imported, and its default backend is not among the dependencies.
os.environ["KERAS_BACKEND"] = "torch"

# A shell's background job ignores Ctrl-C, and so would every process that the tests of Ctrl-C start.
signal.signal(signal.SIGINT, signal.default_int_handler)
