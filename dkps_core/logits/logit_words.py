"""A comparison in words and rows, shared by the page and the command."""

import math
from typing import Any, NamedTuple

from dkps_core.errors import counted
from dkps_core.formatting.numbers import unitless
from dkps_core.logits.comparison import LogitComparison


class Measure(NamedTuple):
    key: str
    name: str
    value: float
    meaning: str


def sentence(result: LogitComparison) -> str:
    """The outputs and the representations in plain words, and then their figures."""
    outputs = (
        f"The two models pick the same label for {_share(result.top1_agreement)} of "
        f"{counted(result.n_inputs, 'input')}"
    )
    gaps = (
        f"Their outputs differ by KL {unitless(result.kl)} and logit distance "
        f"{unitless(result.d_logit)}."
    )
    cca, chance = result.m_cca, result.m_cca_shuffled
    if result.equivalence and result.equivalence.equivalent:
        return (
            "The models are linearly equivalent: one is the other in a new basis, so their "
            f"distributions are equal, up to rounding (logit distance {unitless(result.d_logit)})."
        )
    if result.cca is None or math.isnan(cca):
        return f"{outputs}. {gaps}"
    beyond_chance = (cca - chance) / (1 - chance) if chance < 1 else 0
    if cca > 1 - 1e-6 and len(set(result.cca.ranks)) == 1:
        likeness = "a linear map of each other, yet the models are not equivalent"
    elif beyond_chance > 0.9:
        likeness = "much alike"
    elif beyond_chance > 0.1:
        likeness = "only partly alike"
    else:
        likeness = "about as unlike as chance" if chance < 0.5 else "too few to judge"
    figures = f"m_CCA {cca:.2f}, where 1 is alike and chance gives {chance:.2f}"
    if (rep := result.dissimilarity) and not math.isnan(rep.median):
        low, median, high = map(unitless, (rep.low, rep.median, rep.high))
        figures += f"; median d_rep {median}" + f", mostly {low} to {high}" * (low != high)
    return f"{outputs}, and inside, their embeddings are {likeness} ({figures}). {gaps}"


def measures(result: LogitComparison) -> list[Measure]:
    """The measures that the models' arrays allow, those of the outputs first."""
    ranked = f"1 when all labels are ranked alike; on {counted(result.n_ranked, 'input')}."
    rows = [
        ("d_logit", "Logit distance", result.d_logit, "Root mean square gap in centred logits."),
        ("kl", "KL", result.kl, "Mean divergence of the other from the reference, in nats."),
        ("top1_agreement", "Top-1 agreement", result.top1_agreement, "Share with one top label."),
        ("kendall_tau", "Kendall's τ", result.kendall_tau, ranked),
    ]
    if result.cca and (rep := result.dissimilarity):
        sets = f"{'all' if rep.exact else 'a sample of'} {counted(rep.n_sets, 'set')} of labels"
        length = f"The reference's embeddings have length {unitless(rep.size)}."
        middle = f"Four in five of {sets} give {unitless(rep.low)} to {unitless(rep.high)}."
        directions = counted(len(result.cca.correlations), "direction")
        padded = result.cca.padded_mean
        rows += [
            ("m_cca", "m_CCA", result.m_cca, f"Mean canonical correlation, over {directions}."),
            ("m_cca_shuffled", "m_CCA, shuffled", result.m_cca_shuffled, "What chance gives."),
            ("d_rep_median", "d_rep, median", rep.median, f"0 for equivalent models. {middle}"),
            ("d_rep", "d_rep, paper's", rep.value, "Root mean square over the sets; erratic."),
            ("d_rep_worst_share", "Worst set's share", rep.worst_share, "Of the paper's d_rep²."),
            ("d_rep_ls", "d_rep_LS", rep.least_squares, f"From one map for all labels. {length}"),
            ("m_cca_padded", "m_CCA, padded", padded, "Missing directions count 0."),
            ("cka", "Linear CKA", result.cka, "Unlike m_CCA, it changes with the basis."),
        ]
    return [Measure(*row) for row in rows]


def bound_rows(result: LogitComparison, *, reasons: bool = True) -> list[dict[str, str]]:
    """Each bound with the actual value beside it."""
    return [
        {
            "Bound": bound.formula,
            "From": bound.source,
            "Actual": f"{bound.quantity} = {unitless(bound.actual)}",
            "Guarantee": bound.guarantee + f" ({bound.why_vacuous})" * (reasons and bound.vacuous),
        }
        for bound in result.bounds
    ]


def equivalence_sentence(result: LogitComparison) -> str:
    """The verdict of the equivalence check, with its errors."""
    check = result.equivalence
    if check is None:
        return "The equivalence check needs embeddings and unembeddings."
    errors = (
        f"with the matrix A, the embeddings have a relative error of {check.embedding_error:.2g} "
        f"and the unembeddings {check.unembedding_error:.2g}"
    )
    if check.equivalent:
        return f"Linearly equivalent: {errors}, both within {check.tolerance:.1g}."
    if max(check.embedding_error, check.unembedding_error) <= check.tolerance:
        return f"Not linearly equivalent: {errors}, but A is not invertible."
    return f"Not linearly equivalent: {errors}."


def as_record(result: LogitComparison) -> dict[str, Any]:
    """Everything but the matrix A, as plain values under stable keys."""
    fields = ("name", "quantity", "side", "formula", "source", "limit", "actual", "vacuous")
    rep = result.dissimilarity
    return {
        "models": result.models,
        "n_inputs": result.n_inputs,
        "n_labels": result.n_labels,
        **dict.fromkeys(("m_cca", "m_cca_shuffled", "d_rep", "d_rep_median", "cka")),
        **{measure.key: measure.value for measure in measures(result)},
        "d_rep_range": rep and (rep.low, rep.high),
        "d_rep_exact": rep and rep.exact,
        "d_rep_sets": rep and rep.n_sets,
        "correlations": result.cca and result.cca.correlations,
        "equivalent": result.equivalence and result.equivalence.equivalent,
        "bounds": [
            {field: getattr(bound, field) for field in (*fields, "why_vacuous")}
            for bound in result.bounds
        ],
        "caveats": result.caveats,
    }


def _share(share: float) -> str:
    """A percentage that is 0 or 100 only when it is exactly that."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"
