"""Plan relayed episodes in advance, so that a study's size is fixed and every episode is accounted for."""

from pathlib import Path

from ..config import Experiment
from ..errors import UsageError
from ..manifest import describe
from ..record import Key
from ..running.plan import interleave, make_plan
from ..store import RunFolder


def plan_study(path: Path, experiment: Experiment) -> list[Key]:
    folder, plan = RunFolder(path), make_plan(experiment)
    keys = plan.keys()
    if folder.exists():
        manifest = folder.manifest()
        earlier = Experiment.model_validate(manifest.config)
        if any(path.glob("episodes/*.json")):
            raise UsageError(f"{path} has episodes already, so its plan is fixed. Choose another --out.")
        if (earlier.suite, earlier.players) != (experiment.suite, experiment.players):
            raise UsageError(f"{path} is planned for another suite or model. Choose another --out.")
        keys = [
            key
            for pair in interleave(dict.fromkeys([*manifest.plan, *keys]), earlier.order_seed)
            for key in pair
        ]
        arms = tuple(dict.fromkeys([*earlier.arms, *experiment.arms]))
        seeds = tuple(sorted({*(earlier.seeds or ()), *(experiment.seeds or ())}))
        experiment = experiment.model_copy(update={"arms": arms, "seeds": seeds})
    folder.write_manifest(describe(experiment, list(plan.tasks.values()), keys))
    return keys
