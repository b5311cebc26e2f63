from store import *  # noqa: F403
