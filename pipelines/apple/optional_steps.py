"""The leaf paper's fusion and refinement, each left out by default if it lowers validation."""

from dataclasses import replace

import numpy as np

from features.fusion import ParallelPriorityFusion
from pipelines.apple.head import mask_fitness
from pipelines.apple.pool import Pool
from pipelines.apple.search import Search, Trial, fits
from pipelines.apple.settings import LeafSettings, Use
from pipelines.run.session import Run
from selection import ClusterRefinement, MaskFitness
from selection.costs import Mask


def fused_columns(pool: Pool) -> Mask:
    """The columns that Parallel Priority fusion of the pool's sources keeps."""
    widths = np.unique(pool.source, return_counts=True)[1].tolist()
    fusion = ParallelPriorityFusion(widths).fit(pool.features)
    return np.isin(np.arange(len(pool)), fusion.columns_)


def refined_columns(pool: Pool, mask: Mask, seed: int) -> Mask:
    """The part of a mask that cluster refinement keeps."""
    refinement = ClusterRefinement(pool.rows.folds, seed)
    refined = mask.copy()
    refined[mask] = refinement.fit(pool.features[:, mask], pool.rows.labels).support_
    return refined


def fuse(run: Run[LeafSettings], pool: Pool) -> Pool:
    """The fused pool, or the whole one."""
    if run.settings.fusion is False:
        return pool
    everything, fused = np.ones(len(pool), bool), fused_columns(pool)
    used = _earns_its_place(
        run, "Fusion", run.settings.fusion, mask_fitness(run.settings, pool), everything, fused
    )
    return pool.narrowed(fused) if used else pool


def refine(run: Run[LeafSettings], search: Search) -> Search:
    """The search with its winner refined, or as it was."""
    use, pool, winner = run.settings.refinement, search.pool, search.winner
    if use is False:
        return search
    refined, fitness = (
        refined_columns(pool, winner.mask, run.settings.seed),
        mask_fitness(run.settings, pool),
    )
    if np.array_equal(refined, winner.mask):
        run.note("Cluster refinement kept every feature of the mask.")
    elif not fits(run.settings, pool, refined):
        run.note("Cluster refinement was left out: its file would pass the size limit.")
    elif _earns_its_place(run, "Cluster refinement", use, fitness, winner.mask, refined):
        score = fitness.score(refined)
        trial = Trial(f"{winner.id}-refined", refined, score.fitness, score.metrics["accuracy"])
        return replace(search, winner=trial)
    return search


def _earns_its_place(
    run: Run[LeafSettings], step: str, use: Use, fitness: MaskFitness, before: Mask, after: Mask
) -> bool:
    """Decide, and say so in the result. Margins count too, as accuracy turns on a photo or two."""
    old, new = fitness.validate(before), fitness.validate(after)
    used = use is True or (new.score >= old.score and new.smooth >= old.smooth)
    margins = ", with narrower margins" if new.score >= old.score and not used else ""
    run.note(
        f"{step} was {'used' if used else 'left out'}: its {after.sum():,} features validate at "
        f"{new.score:.2%}{margins}, against {old.score:.2%} for the {before.sum():,} before it."
    )
    return used
