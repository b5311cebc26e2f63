"""`python -m featurekit`."""

from .commands import main

main()
