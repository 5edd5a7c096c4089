"""`python cli.py` is `migrate`."""

from migrator.commands import main

if __name__ == "__main__":
    main()
