"""`python -m flue_workers` is `flue-workers`, for debuggers and profilers that start a module."""

from flue_workers.cli.main import main

if __name__ == "__main__":
    main()
