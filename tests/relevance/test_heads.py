import math

import pytest
import torch
from sklearn.linear_model import Ridge
from torch.nn.functional import cross_entropy

from zoo import registry
from zoo.relevance import Batch, HeadShape
from zoo.training.callbacks.group_probe import probe_auc


def examples(size=600):
    torch.manual_seed(0)
    group, label = torch.randint(-1, 3, (size,)), torch.rand(size) < 0.3
    features = torch.randn(size, 6) + group[:, None] * torch.arange(6) / 3 + label[:, None]
    return Batch.of([""] * size, label, group=group, features=features)


def built(spec, frozen=True):
    head = registry.create("heads", spec)
    head.build(HeadShape(6, 3, frozen))
    return head


@pytest.mark.parametrize("mixed", [False, True])
def test_the_encoder_descends_lr_minus_alpha_lg_and_the_head_descends_lg(mixed):
    batch, encoder = examples(), torch.nn.Linear(6, 6)
    relevance, adversary, known = built("relevance", False), built("group"), batch.group >= 0
    with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
        features = encoder(batch.features)
        l_r = relevance.loss(features, batch, 0.1)
        l_g = cross_entropy(adversary.linear(features[known]).float(), batch.group[known])
        trained = l_r + adversary.loss(features, batch, 0.1)
    alpha = 2 / (1 + math.exp(-10 * 0.1)) - 1
    for weights, objective in ((encoder.weight, l_r - alpha * l_g), (adversary.linear.weight, l_g)):
        found, expected = (
            torch.autograd.grad(loss, weights, retain_graph=True) for loss in (trained, objective)
        )
        torch.testing.assert_close(found, expected, atol=1e-2 if mixed else 1e-6, rtol=0)


def test_the_conditional_adversary_gains_nothing_from_features_that_only_tell_the_topic():
    batch = examples()
    batch.group = (batch.label ^ (torch.rand(600) < 0.2)).long()  # one group discusses it more

    def best_loss(spec, features):
        head = built(spec)
        optimiser = torch.optim.Adam(head.parameters(), 0.1)
        for _ in range(200):
            optimiser.zero_grad()
            (loss := head.loss(features, batch, 1.0)).backward()
            optimiser.step()
        return loss.item()

    topic = batch.target[:, None].repeat(1, 6)
    plain, conditional = (
        best_loss(s, topic * 0) - best_loss(s, topic) for s in ("group", "group:conditional=true")
    )
    assert plain > 0.1
    assert abs(conditional) < 0.01


def test_the_closed_form_equals_scikit_learns_ridge_and_minimises_the_loss():
    batch, head = examples(), built("relevance:ridge=1.5")
    with torch.no_grad():
        head.prepare(batch, batch.features)
    peer = Ridge(alpha=600 * 1.5 * batch.features.var(0, correction=0).mean().item()).fit(
        batch.features, batch.target
    )
    assert head.score(batch.features).tolist() == pytest.approx(
        peer.predict(batch.features), abs=1e-5
    )
    head.loss(batch.features, batch, 0).backward()
    assert head.linear.weight.grad.abs().max() < 1e-4


def test_leace_leaves_every_group_the_same_mean_and_little_else_changed():
    batch, head = examples(4000), built("leace")
    head.prepare(batch, batch.features)
    erased = head.transform(batch.features)
    means = torch.stack([erased[batch.group == group].mean(0) for group in range(3)])
    assert (means - means[0]).abs().max() < 1e-3
    assert torch.linalg.matrix_rank(erased - batch.features, rtol=1e-3) == 2
    assert probe_auc(batch.features, batch.group) > 0.75 > 0.55 > probe_auc(erased, batch.group)
