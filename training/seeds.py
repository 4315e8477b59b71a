"""`--seeds`: a run per seed in a folder of its own, on data that is read once."""

import copy
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..evaluation.reply_scores import REPLY_SCORE_NAMES, shown_score
from ..evaluation.scores import METRIC_NAMES, percent
from ..evaluation.seeds import SCORES_FILE, finished_seeds, flat_scores, seed_folder, spread
from .run_folder import RUN_FILE, check_same_run, checkpoint_to_resume, describe_run, read_json, write_json
from .task import Task

logger = logging.getLogger(__name__)

SEEDS_FILE = "seeds.json"


def unfinished_seeds(task: Task) -> list[Task]:
    """A task for each seed that is left. Any folder that would be refused later, or mix two recipes, is refused now."""
    folder, run = task.arguments.output_dir, describe_run(task)
    taken = [name for name in ("config.json", RUN_FILE) if (folder / name).exists()]
    if (folder / SEEDS_FILE).exists() and set(read_json(folder / SEEDS_FILE)) != {"seeds", "scores"}:
        taken.append(SEEDS_FILE)
    if taken:
        raise InputError(f"{folder} holds {taken[0]}, which is not from a run of --seeds; choose another --output_dir")
    finished = finished_seeds(folder)
    for seed, own_folder in finished.items():
        check_same_run(own_folder, run | {"seed": seed})
    left = [seed for seed in task.arguments.tuning.seeds or () if seed not in finished]
    for seed in left:
        checkpoint_to_resume(seed_folder(folder, seed), run | {"seed": seed})
    if finished:
        logger.info("Seeds that are already done: %s", ", ".join(map(str, finished)))
    return [_with_seed(task, seed) for seed in left]


def report_seeds(folder: Path) -> None:
    """Writes and logs the mean and spread over all the folder's finished seeds."""
    runs = {seed: read_json(path / SCORES_FILE) for seed, path in finished_seeds(folder).items()}
    if damaged := [seed for seed, scores in runs.items() if not scores]:
        raise InputError(f"{seed_folder(folder, damaged[0]) / SCORES_FILE} is damaged; delete it, and repeat the run")
    first, summary = next(iter(runs.values())), {}
    logger.info("Mean ± standard deviation over seeds %s:", ", ".join(map(str, runs)))
    for title, report in first.items():
        each = [flat_scores(scores[title]) for scores in runs.values()]
        summary[title] = {name: spread([own[name] for own in each]) for name in each[0]}
        for name in [report["metric"]] if "metric" in report else [n for n in REPLY_SCORE_NAMES if n in each[0]]:
            logger.info("%s on %s: %s", (METRIC_NAMES | REPLY_SCORE_NAMES)[name], title, _shown(name, summary[title]))
    write_json(folder / SEEDS_FILE, {"seeds": list(runs), "scores": summary})
    logger.info("The other scores are in %s", folder / SEEDS_FILE)


def _shown(name: str, spreads: Mapping[str, Any]) -> str:
    def shown(score: float | None) -> str:
        return percent(score) if score is None or name in METRIC_NAMES else shown_score(name, score)

    own = spreads[name]
    return f"{shown(own['mean'])} ± {shown(own['std'])} ({', '.join(map(shown, own['each']))})"


def _with_seed(task: Task, seed: int) -> Task:
    arguments = task.arguments
    # A copy, because building `TrainingArguments` again would set up the devices again.
    training, folder = copy.copy(arguments.training), seed_folder(arguments.output_dir, seed)
    training.seed, training.output_dir = seed, str(folder)
    training.run_name = f"{training.run_name or arguments.output_dir.resolve().name}-{folder.name}"
    tuning = replace(arguments.tuning, seeds=None, feature_cache=str(arguments.feature_cache))
    seeded = copy.copy(task)
    seeded.arguments = replace(arguments, training=training, tuning=tuning)
    return seeded
