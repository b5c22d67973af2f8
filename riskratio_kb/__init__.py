"""Exact Bayesian inference on 2×2 tables.

Each public name is imported on first use, so that a program pays only for what it calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "Beta": "priors.families",
    "Kumaraswamy": "priors.families",
    "LogNormal": "priors.effects",
    "Mixture": "priors.mixtures",
    "Names": "core.names",
    "Distribution": "distributions.interface",
    "HalfNormal": "priors.heterogeneity",
    "pool": "pooling.meta_analysis",
    "reported_ratio": "pooling.meta_analysis",
    "adjust": "adjusting.results",
    "proportion": "posteriors.proportions",
    "prevalence": "diagnosis.prevalences",
    "RiskRatio": "posteriors.comparisons",
    "OddsRatio": "posteriors.comparisons",
    "RiskDifference": "posteriors.comparisons",
    "risk_ratio": "posteriors.comparisons",
    "odds_ratio": "posteriors.comparisons",
    "risk_difference": "posteriors.comparisons",
    "rate_ratio": "posteriors.rates",
    "matched_odds_ratio": "posteriors.pairs",
    "paired": "posteriors.pairs",
    "compare_arms": "posteriors.several_arms",
    "plot_arms": "report.arms",
    "diagnostic": "diagnosis.diagnostic_tables",
    "compare_priors": "io.frames",
    "bayes_factor": "decisions.bayes_factors",
    "power": "decisions.planning",
    "Design": "decisions.designs",
    "sample_size": "decisions.planning",
    "predictive_success": "decisions.interim",
    "summarize": "io.frames",
    "count_cases": "io.reshaping",
    "pair_arms": "io.reshaping",
    "read_table": "io.reading",
    "write_table": "io.writing",
    "forest_plot": "io.paper_tables",
    "report_table": "io.paper_tables",
    "summary_of_findings": "documents.absolute",
    "write_report": "documents.writing",
    "explore": "app.widgets",
    "AccuracyError": "numerics.quadrature",
    "NotComputedWarning": "io.frames",
}
_MODULES = ["datasets", "exact", "mcmc"]
__all__ = [*_HOMES, *_MODULES]

if TYPE_CHECKING:
    from . import datasets as datasets
    from . import exact as exact
    from . import mcmc as mcmc
    from .adjusting.results import adjust as adjust
    from .app.widgets import explore as explore
    from .documents.absolute import summary_of_findings as summary_of_findings
    from .documents.writing import write_report as write_report
    from .core.names import Names as Names
    from .distributions.interface import Distribution as Distribution
    from .numerics.quadrature import AccuracyError as AccuracyError
    from .decisions.bayes_factors import bayes_factor as bayes_factor
    from .decisions.designs import Design as Design
    from .decisions.interim import predictive_success as predictive_success
    from .decisions.planning import power as power
    from .decisions.planning import sample_size as sample_size
    from .io.frames import compare_priors as compare_priors
    from .posteriors.comparisons import OddsRatio as OddsRatio
    from .posteriors.comparisons import RiskDifference as RiskDifference
    from .posteriors.comparisons import RiskRatio as RiskRatio
    from .posteriors.comparisons import odds_ratio as odds_ratio
    from .posteriors.comparisons import risk_difference as risk_difference
    from .posteriors.comparisons import risk_ratio as risk_ratio
    from .posteriors.rates import rate_ratio as rate_ratio
    from .posteriors.pairs import matched_odds_ratio as matched_odds_ratio
    from .posteriors.pairs import paired as paired
    from .posteriors.several_arms import compare_arms as compare_arms
    from .report.arms import plot_arms as plot_arms
    from .diagnosis.diagnostic_tables import diagnostic as diagnostic
    from .diagnosis.prevalences import prevalence as prevalence
    from .posteriors.proportions import proportion as proportion
    from .priors.effects import LogNormal as LogNormal
    from .pooling.meta_analysis import pool as pool
    from .pooling.meta_analysis import reported_ratio as reported_ratio
    from .priors.heterogeneity import HalfNormal as HalfNormal
    from .priors.families import Beta as Beta
    from .priors.families import Kumaraswamy as Kumaraswamy
    from .priors.mixtures import Mixture as Mixture
    from .io.reshaping import pair_arms as pair_arms
    from .io.paper_tables import forest_plot as forest_plot
    from .io.frames import NotComputedWarning as NotComputedWarning
    from .io.frames import summarize as summarize
    from .io.reading import read_table as read_table
    from .io.paper_tables import report_table as report_table
    from .io.reshaping import count_cases as count_cases
    from .io.writing import write_table as write_table
else:

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
            return globals()[name]
        if name in _MODULES:
            return import_module(f".{name}", __name__)
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(__all__)
