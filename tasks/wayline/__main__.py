"""`python -m wayline`: the command line, in the current environment."""

from wayline.cli.commands import main

if __name__ == "__main__":
    main()
