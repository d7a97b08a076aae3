"""Each fast path against the plain way to compute the same thing."""

import copy

import numpy as np
import pytest
import torch
import transformers
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import qa_lib as qa
from qa_lib.config import HeadConfig
from qa_lib.models.cpu.tuning import Dropout
from qa_lib.models.heads.aoa import RescaleHead
from qa_lib.models.layers import BiRNN
from qa_lib.models.model import Model, span_nll
from qa_lib.models.states import States


def flat_gradient(module):
    return torch.cat([weight.grad.flatten() for weight in module.parameters()])


@pytest.mark.parametrize("cell", [nn.LSTM, nn.GRU])
def test_the_unpacked_rnn_equals_a_packed_one(cell):
    torch.manual_seed(0)
    ours, packed = BiRNN(5, 4, 0, layers=2, cell=cell), cell(5, 4, 2, batch_first=True, bidirectional=True)
    twins = [
        (weight, getattr(packed, name.replace("l0", f"l{layer}{suffix}")))
        for suffix, stack in (("", ours.forwards), ("_reverse", ours.backwards))
        for layer, rnn in enumerate(stack)
        for name, weight in rnn.named_parameters()
    ]
    for weight, twin in twins:
        twin.data.copy_(weight)
    x, lengths = torch.randn(3, 7, 5), torch.tensor([7, 1, 4])
    mask = torch.arange(7) < lengths[:, None]
    found = ours(x, mask)[mask]
    expected = pad_packed_sequence(packed(pack_padded_sequence(x, lengths, True, False))[0], True)[0][mask]
    torch.testing.assert_close(found, expected)
    (found.square().sum() + expected.square().sum()).backward()
    for weight, twin in twins:
        torch.testing.assert_close(weight.grad, twin.grad)


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    torch.manual_seed(0)
    x = torch.ones(200_001, 4, requires_grad=True)
    y = Dropout(p)(x)
    y.sum().backward()
    assert (y == 0).float().mean(0).tolist() == pytest.approx([p] * 4, abs=0.005)
    assert y.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    assert torch.equal(x.grad, y)
    assert Dropout(p).eval()(x) is x


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt1", "gpt2"])
def test_tuned_transformers_give_the_stock_logits_and_gradients(tiny, few, family, any_cpu_runs_bf16):
    torch.manual_seed(0)
    ours = Model.create(qa.configure(tiny[family], precision="bf16"), few).train()
    stock = copy.deepcopy(ours)
    stock.precision, stock.embedder.model = (
        "fp32",
        transformers.AutoModel.from_pretrained(tiny[family]).eval(),
    )
    stock.embedder.model.pooler = None
    batch = ours.pack(ours.cut(few), np.arange(len(few)))
    found, expected = ours(batch), stock(batch)
    (span_nll(found, batch["labels"]) + span_nll(expected, batch["labels"])).sum().backward()
    torch.testing.assert_close(found, expected, atol=0.04, rtol=0)
    assert (flat_gradient(ours) - flat_gradient(stock)).norm() < 0.03 * flat_gradient(stock).norm()

    with torch.no_grad():
        with ours.for_prediction():
            torch.testing.assert_close(ours(batch), expected, atol=0.04, rtol=0)
        assert torch.equal(ours(batch), found)


def test_int8_stays_near_fp32_whatever_the_batch(tiny, few):
    plain, fast = (qa.Reader.load(tiny["roberta"], precision=each, device="cpu") for each in ("fp32", "int8"))
    expected, found = plain.predict(few).margins, fast.predict(few).margins
    assert found != expected
    assert found == pytest.approx(expected, abs=0.15)
    assert fast(few[0].question, few[0].context).margin == pytest.approx(found[few[0].id], abs=0.03)


@pytest.mark.parametrize("scaling", ["attention", "unshrunk", "scaled", "shrink-only"])
def test_rescaling_follows_the_formulas_of_report_1(scaling):
    torch.manual_seed(0)
    head, question, context = (
        RescaleHead(6, HeadConfig(scaling=scaling)),
        torch.randn(2, 4, 6),
        torch.randn(2, 5, 6),
    )
    sizes = [(4, 3), (2, 5)]
    masks = [torch.arange(width) < torch.tensor(sizes)[:, side, None] for side, width in enumerate((4, 5))]
    found = head(States(question, masks[0], context, masks[1]))
    for row, (asked, length) in enumerate(sizes):
        match = (
            context[row, :length] @ question[row, :asked].T / (6**0.5 if scaling == "scaled" else 1)
        ).exp()
        for i in range(length):
            alpha = [match[i, j] / match[:, j].sum() for j in range(asked)]
            beta = [sum(match[k, j] / match[k].sum() for k in range(length)) / length for j in range(asked)]
            attention = sum(a * b for a, b in zip(alpha, beta, strict=True))
            weight = {"attention": attention, "shrink-only": 1 / length}.get(scaling, attention * length)
            torch.testing.assert_close(found[row, i], head.output(weight * context[row, i]))
