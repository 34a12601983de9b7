"""A synthetic trainer: FOLDER CHECKPOINT INTERVENTION SEED [NAME=VALUE...].

Its reward rises to 0.9, and is lost from step 45 unless the intervention is "cure".
"""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

place, checkpoint, intervention, seed, *given = sys.argv[1:]
options = {"steps": 80, "keep": 0, "crash": 0, "hold": 0, "rewrite": 0, "pace": 0, "nan": 0}
options |= {name: float(value) for name, value in (word.split("=") for word in given)}
folder, noise = Path(place), random.Random(seed)
start = json.loads(Path(checkpoint, "weights").read_text())["step"] if checkpoint else 0
with (folder.parent / "starts").open("a") as starts:
    print(json.dumps([Path(checkpoint).name, intervention, int(seed), os.getpid()]), file=starts)


def hold():
    """With a worker in a session of its own, as launchers have, until the test lets it go."""
    idle = [sys.executable, "-c", "import time; time.sleep(60)"]
    (folder.parent / "worker").write_text(str(subprocess.Popen(idle, start_new_session=True).pid))
    deadline = time.monotonic() + 60
    while not (folder.parent / "go").exists() and time.monotonic() < deadline:
        time.sleep(0.02)


with (folder / "log.csv").open("w" if options["rewrite"] else "a", buffering=1) as log:
    if not log.tell():
        print("step,entropy,reward,grad_norm", file=log)
    for step in range(start + 1, int(options["steps"]) + 1):
        is_broken = step >= 45 and intervention != "cure"
        gradient = "nan" if is_broken and options["nan"] else noise.gauss(1, 0.01)
        reward = 0.05 if is_broken and not options["nan"] else 0.1 + 0.8 * min(step / 40, 1)
        print(step, noise.gauss(2, 0.02), noise.gauss(reward, 0.01), gradient, sep=",", file=log)
        if step % 10 == 0:
            (folder / f"checkpoint-{step}").mkdir(exist_ok=True)
            weights = json.dumps({"step": step, "intervention": intervention})
            (folder / f"checkpoint-{step}" / "weights").write_text(weights)
            if options["keep"]:
                shutil.rmtree(folder / f"checkpoint-{step - 10}", ignore_errors=True)
                # Until it has been linked, as a real trainer takes minutes between two.
                deadline = time.monotonic() + 20
                kept = folder / "_supervised" / "kept" / f"checkpoint-{step}" / "weights"
                while not kept.exists() and time.monotonic() < deadline:
                    time.sleep(0.02)
        if step == options["crash"]:
            sys.exit("CUDA out of memory")
        if step == options["hold"] and not checkpoint:
            hold()
        time.sleep(options["pace"])
