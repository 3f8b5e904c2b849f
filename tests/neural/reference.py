"""Plain PyTorch, one model and one string at a time: what the fast paths are held to."""

from random import Random

import numpy as np
import torch
from torch import nn

from formal.languages.dyck import SEMI_DYCK1
from formal.specification import Specification
from neural.data.examples import Examples
from neural.models import Recogniser
from neural.training.order import Order
from neural.weights import initial, member

TOLERANCE = {"rtol": 1e-4, "atol": 2e-5}
"""For each weight, over the first steps of training. docs/methods/training.md states it."""


def random_strings(lengths, seed=0):
    random = Random(seed)
    return ["".join(random.choices("()", k=length)) for length in lengths]


def examples(strings):
    return Examples.of(strings, Specification(SEMI_DYCK1, "open"))


def labels(text):
    count, rows = 0, []
    for token in text:
        count = count + 1 if token == "(" else max(0, count - 1)
        rows.append([1.0, float(count > 0)])
    return torch.tensor(rows)


def logits(module, text):
    return module(torch.tensor([["()".index(token) for token in text]]))[0]


def loss_of(module, text, loss):
    if loss == "mse":
        return nn.functional.mse_loss(logits(module, text).sigmoid(), labels(text))
    return nn.functional.binary_cross_entropy_with_logits(logits(module, text), labels(text))


def trajectory(recipe, seed, strings):
    """The module after each epoch."""
    module = Recogniser.holding(recipe.architecture, member(initial(recipe.architecture, recipe.start, [seed]), 0))
    optimiser, order = torch.optim.Adam(module.parameters(), recipe.learning_rate), Order(examples(strings).lengths)
    for epoch in range(recipe.epochs):
        indices = order.of_run(seed, epoch)
        for first in range(0, len(strings), recipe.batch_size):
            batch = indices[first : first + recipe.batch_size]
            optimiser.zero_grad()
            (sum(loss_of(module, strings[index], recipe.loss) for index in batch) / len(batch)).backward()
            optimiser.step()
        yield module


def assert_follows_pytorch(make_trainer, recipe, seeds, strings):
    trainer = make_trainer(recipe, seeds, examples(strings), examples(strings[:5]))
    start = trainer.weights()
    for epoch, modules in enumerate(zip(*(trajectory(recipe, seed, strings) for seed in seeds), strict=True)):
        trainer.run_epoch(epoch)
        weights, losses = trainer.weights(), trainer.validation_losses()
        for model, module in enumerate(modules):
            assert weights.keys() == module.state_dict().keys()
            for name, expected in module.state_dict().items():
                np.testing.assert_allclose(weights[name][model], expected.numpy(), **TOLERANCE, err_msg=name)
            expected = np.mean([loss_of(module, text, recipe.loss).item() for text in strings[:5]])
            np.testing.assert_allclose(losses[model], expected, rtol=2e-4)
    assert (weights["head.bias"] != start["head.bias"]).all()
