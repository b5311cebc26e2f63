"""`python -m benchmarks.tasks MODULE.FUNCTION ARGUMENTS`, with JSON in and out."""

import json
import sys
from pkgutil import resolve_name

print(json.dumps(resolve_name(f"{__package__}.{sys.argv[1]}")(**json.loads(sys.argv[2])) or {}))
