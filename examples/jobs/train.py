"""Trains a small network with PyTorch. However often it is preempted, it ends with the same weights."""

import argparse
import os
from pathlib import Path

import torch

try:
    from tenure import progress
except ImportError:
    import progress  # a copy of tenure/progress.py, beside this file

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=5000)
parser.add_argument("--save-every", type=int, default=1000)
options = parser.parse_args()

folder = Path(os.environ.get("TENURE_WORKDIR", "."))
saved = folder / "checkpoint.pt"
device = "cuda" if torch.cuda.is_available() else "cpu"

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(16, 128), torch.nn.ReLU(), torch.nn.Linear(128, 1)).to(device)
optimizer = torch.optim.Adam(model.parameters())
batches = torch.Generator().manual_seed(1)


def save(step):
    state = {
        "step": step,
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "batches": batches.get_state(),
    }
    with progress.checkpoint(step):
        # Renamed into place, so that a kill half-way leaves the last checkpoint whole.
        torch.save(state, draft := saved.with_suffix(".new"))
        draft.replace(saved)


def load():
    state = torch.load(saved, map_location="cpu")
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    batches.set_state(state["batches"])
    return state["step"]


def loss_on(inputs):
    inputs = inputs.to(device)
    return torch.nn.functional.mse_loss(model(inputs), inputs.sin().sum(1, keepdim=True))


if saved.exists():
    step = load()
    print(f"resumed at step {step}")
    progress.restore(step, options.steps)
else:
    step = 0
    progress.start(options.steps)

while step < options.steps:
    # With several ranks, let rank 0 ask and broadcast the answer, so that all stop at the same step.
    if notice := progress.notice():
        save(step)
        print(f"saved at step {step}, with {notice.seconds_left:.0f} s to spare")
        raise SystemExit(0)
    optimizer.zero_grad()
    loss_on(torch.randn(256, 16, generator=batches)).backward()
    optimizer.step()
    step += 1
    progress.update(step)
    if step % options.save_every == 0:
        save(step)

torch.save(model.state_dict(), folder / "model.pt")
print(f"finished at step {step}, loss {loss_on(torch.randn(4096, 16, generator=batches)).item():.8f}")
progress.finish(step)
