"""Combine systems: report 1's votes, an automatic choice of members, and a stack."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from qa_lib.analysis.checks import Systems, named
from qa_lib.analysis.metrics import evaluate, score
from qa_lib.analysis.predictions import Predictions, Span
from qa_lib.analysis.rules import normalise
from qa_lib.analysis.stacking import stack
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError, unknown

Members = dict[str, Predictions]


def ensemble(
    members: Systems,
    data: Dataset,
    method: str = "vote",
    *,
    fit_on: Dataset | None = None,
    veto: Predictions | None = None,
    ranked: bool = True,
    choose: bool = False,
) -> Predictions:
    """One set of predictions for `data`, with a margin, from several.

    The listed order breaks a vote's ties, or a seeded draw if not `ranked`. Where `veto` abstains, so does
    the ensemble. `choose` keeps the members whose vote does best on `fit_on`, best first. A stack is fitted
    on `fit_on`; a question in both data sets is answered by a model fitted without its article.
    """
    members = named(members, "members")
    if method not in ("vote", "stack"):
        raise unknown("method", method, ("vote", "stack"))
    if not isinstance(veto, Predictions | None):
        raise InputError(f"veto must be Predictions, such as member.at(3.0), not {veto!r}.")
    members = {name: member.covering(data) for name, member in members.items()}
    if choose:
        members = _choose(members, _held_out(fit_on, data))
    if method == "stack":
        fit_on = _held_out(fit_on, data)
        spans, margins = stack(list(_ranked(members, fit_on).values()), fit_on, data)
    else:
        spans, margins = _vote(members, data, ranked)
    if veto is not None:  # lifted past any count of votes, so that the slider undoes a veto last
        kept = veto.covering(data).answers()
        margins = {
            key: margin + (0 if kept[key] else 2 * len(members) + 1) for key, margin in margins.items()
        }
    return Predictions(spans, margins, members=members)


def _held_out(fit_on: Dataset | None, data: Dataset) -> Dataset:
    if not isinstance(fit_on, Dataset) or set(data.ids) <= set(fit_on.ids):
        raise InputError(
            "fit_on must be other labelled questions than data: use fit_on, data = data.split()."
        )
    fit_on.require_labels()
    return fit_on


def _ballots(members: Members, data: Dataset) -> np.ndarray:
    """Normalised answers, [member, question]. "" is a vote to abstain."""
    answers = [member.covering(data).answers() for member in members.values()]
    return np.array([[normalise(given[key], data.language) for key in data.ids] for given in answers], object)


def _vote(members: Members, data: Dataset, ranked: bool) -> tuple[dict, dict]:
    """The margin is the votes to abstain less the best span's, or ±0.5 as the tie is broken."""
    spans, margins = {}, {}
    for key, ballots in zip(data.ids, _ballots(members, data).T, strict=True):
        votes = Counter(ballots if ranked else random.Random(key).sample(list(ballots), len(ballots)))
        offers: dict[str, Span] = {}
        for span in (span for member in members.values() for span in member.spans[key][:1]):
            offers.setdefault(normalise(span.text, data.language), span)
        order = [text for text, _ in votes.most_common()]  # stable, so ties keep the ballots' order
        texts = [text for text in dict.fromkeys([*order, *offers]) if text]
        spans[key] = tuple(offers[text]._replace(score=float(votes[text])) for text in texts)
        margins[key] = float(votes[""] - (votes[texts[0]] if texts else 0)) or (-0.5 if order[0] else 0.5)
    return spans, margins


def _outcomes(members: Members, data: Dataset, figure: str) -> np.ndarray:
    return np.array([score(data, member).at(member.threshold)[figure] for member in members.values()])


def _ranked(members: Members, data: Dataset) -> Members:
    f1 = dict(zip(members, _outcomes(members, data, "f1").mean(1), strict=True))
    return {name: members[name] for name in sorted(members, key=lambda name: -f1[name])}


def _choose(members: Members, data: Dataset) -> Members:
    """Drop the least useful member again and again, and keep the best team seen: the smallest, in a tie."""
    members = _ranked(members, data)
    ballots, f1 = _ballots(members, data), _outcomes(members, data, "f1")
    agree = ballots[:, None] == ballots

    def merit(team: list[int]) -> float:
        winner = agree[team][:, team].sum(1).argmax(0)
        return f1[team][winner, np.arange(len(data))].mean()

    teams = [list(range(len(members)))]
    while len(team := teams[0]) > 1:
        teams.insert(0, max(([one for one in team if one != out] for out in reversed(team)), key=merit))
    best = max([[0], *teams], key=merit)
    return {name: member for rank, (name, member) in enumerate(members.items()) if rank in best}


def _best_veto(members: Members, data: Dataset) -> Predictions:
    """The member whose abstentions help the vote most, at its own threshold or a higher one."""
    vote = score(data, ensemble(members, data))
    gains = vote.abstain_score - vote.at(0.0)["f1"]
    options = []
    for member in members.values():
        scored = score(data, member)
        higher = np.append(scored.margin[scored.margin > member.threshold], member.threshold)
        for threshold in np.quantile(higher, np.linspace(1, 0, 11), method="lower"):
            gain = gains[~scored.at(threshold)["answered"]].sum()
            options.append((gain, replace(member, threshold=float(threshold))))
    return max(options, key=lambda option: option[0])[1]


def ensemble_variants(members: Systems, fit_on: Dataset, data: Dataset) -> Members:
    """Report 1's combinations and ours, for `data`. Every choice is made on `fit_on`."""
    members = _ranked(named(members, "members"), _held_out(fit_on, data))
    best, chosen = next(iter(members)), _choose(members, fit_on)
    return {
        "best single": replace(members[best], members={best: members[best]}),
        "plain vote": ensemble(members, data, ranked=False),
        "ranked vote": ensemble(members, data),
        "ranked vote + veto": ensemble(members, data, veto=_best_veto(members, fit_on)),
        "chosen members": ensemble(chosen, data),
        "chosen members + veto": ensemble(chosen, data, veto=_best_veto(chosen, fit_on)),
        "stack": ensemble(members, data, "stack", fit_on=fit_on),
    }


def vote_table(members: Systems, fit_on: Dataset, data: Dataset) -> pd.DataFrame:
    """The variants' scores on `data`, with their gain in F1 over the best single member."""
    table = pd.DataFrame(
        {"ensemble": name, "members": ", ".join(variant.members), **evaluate(data, variant)}
        for name, variant in ensemble_variants(members, fit_on, data).items()
    )
    return table[["ensemble", "members", "exact", "f1"]].assign(gain=table.f1 - table.f1[0])


def shared_errors(data: Dataset, members: Systems) -> pd.DataFrame:
    """Of the questions that either of two members gets wrong, the share where both give the same answer."""
    members = named(members, "members")
    wrong, ballots = _outcomes(members, data, "exact") == 0, _ballots(members, data)
    same, either = (ballots[:, None] == ballots) & wrong, wrong[:, None] | wrong
    return pd.DataFrame(same.sum(2) / np.maximum(either.sum(2), 1), list(members), list(members))
