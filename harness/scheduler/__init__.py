"""Play an experiment into a run folder: order its episodes, hand them to workers, and resume."""
