"""`train.py` for each list of flags in a JSON list, so that the families share one slow start-up."""

import json
import sys

from compm.training.run import main

for flags in json.loads(sys.argv[1]):
    main(flags)
