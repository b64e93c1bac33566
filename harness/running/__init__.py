"""Turn an experiment into a run folder: plan it, play it on one machine or many, and resume it."""
