"""`python -m bridge`, for where the `sinc` script is not on the path."""

from bridge._cli.app import main

if __name__ == "__main__":
    main()
