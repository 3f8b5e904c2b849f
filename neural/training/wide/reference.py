"""Plain PyTorch, one model at a time: what the other trainers must match, and the path where nothing was compiled."""

import torch
from torch import nn

from neural.models import Recogniser
from neural.training.wide.task import BETAS, EPSILON, Fitted, Lesson, Setup


def fit_one(setup: Setup, lesson: Lesson, seed: int, device: str = "cpu") -> Fitted:
    model = Recogniser.holding(setup.architecture, setup.start(seed)).to(device)
    tokens, positions, labels = (
        torch.tensor(each, device=device) for each in (lesson.tokens, lesson.positions, lesson.labels)
    )
    adam = torch.optim.Adam(model.parameters(), setup.learning_rate, BETAS, EPSILON, fused=True)
    for _ in range(setup.epochs):
        adam.zero_grad()
        nn.functional.cross_entropy(model(tokens[None, : lesson.steps])[0, positions], labels).backward()
        adam.step()
    with torch.no_grad():
        logits = model(tokens[None])[0]
    return Fitted({name: values.cpu().numpy() for name, values in model.state_dict().items()}, logits.cpu().numpy())
