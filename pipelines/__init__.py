"""The workflow: recipes, corpora, stages, the stage cache, tracking and the command line."""
