"""The Coq development, and the script that builds and audits it."""
