"""A plain loop that saves when it is given notice, and resumes: loop.py UNITS SECONDS_PER_UNIT"""

import argparse
import os
import time
from pathlib import Path

try:
    from tenure import progress
except ImportError:
    import progress  # a copy of tenure/progress.py, beside this file

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("units", type=int)
parser.add_argument("seconds", type=float)
options = parser.parse_args()

saved = Path(os.environ.get("TENURE_WORKDIR", "."), f"checkpoint-{os.environ.get('TENURE_WORKER', 0)}")
if saved.exists():
    done = int(saved.read_text())
    print(f"resumed at {done} of {options.units}")
    progress.restore(done, options.units)
else:
    done = 0
    progress.start(options.units)

while done < options.units:
    if progress.notice():
        with progress.checkpoint(done):
            draft = saved.with_suffix(".new")
            draft.write_text(str(done))
            draft.replace(saved)
        print(f"saved at {done} of {options.units}")
        raise SystemExit(0)
    time.sleep(options.seconds)
    done += 1
    progress.update(done)

saved.unlink(missing_ok=True)
print(f"finished {options.units}")
progress.finish(done)
