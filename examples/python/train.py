"""Data-parallel training that outlives its ranks. With a spare, it ends with the same weights.

bulkhead run -n 4 python train.py --kill 2@100               # rank 2 dies; three go on
bulkhead run -n 5 python train.py --kill 2@100 --spares 1    # the fifth process takes its place
"""

import argparse
import os
import signal

import torch
from bulkhead.torch import Trainer
from torch import nn

SAMPLES, FEATURES, CLASSES, BATCH = 4096, 32, 4, 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--spares", type=int, default=0)
    parser.add_argument("--kill", metavar="RANK@STEP", help="that rank dies at that step")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    inputs = torch.randn(SAMPLES, FEATURES)
    labels = (inputs @ torch.randn(FEATURES, CLASSES)).argmax(dim=1)
    model = nn.Sequential(
        nn.Linear(FEATURES, 64), nn.ReLU(), nn.Dropout(0.1), nn.Linear(64, CLASSES)
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)

    with Trainer(model, optimizer, seed=0, spares=arguments.spares) as trainer:
        team = trainer.team
        for step in trainer.steps(arguments.steps):
            with step:
                if arguments.kill == f"{team.rank}@{step.number}" and team.repairs == 0:
                    os.kill(os.getpid(), signal.SIGKILL)
                # The batch depends only on the step, and those who are left share it out.
                share = (step.number * BATCH + torch.arange(team.rank, BATCH, team.size)) % SAMPLES
                loss = nn.functional.cross_entropy(trainer.model(inputs[share]), labels[share])
                # DistributedDataParallel averages over the ranks, whose shares may differ in size.
                torch.autograd.backward(loss * len(share) * team.size / BATCH)
        if team.rank == 0:
            accuracy = (model.eval()(inputs).argmax(dim=1) == labels).float().mean()
            print(f"accuracy {accuracy:.4f}, on {team.size} ranks after {team.repairs} repairs")


if __name__ == "__main__":
    main()
