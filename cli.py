"""Start the command line from a checkout: `python cli.py --help`."""

from featurekit.commands import main

if __name__ == "__main__":
    main()
