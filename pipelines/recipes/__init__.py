"""Recipes: what to train, as YAML that may extend other YAML, with overrides from the command line."""

from pipelines.recipes.layers import built_in_recipes, load_recipe
from pipelines.recipes.schema import Holdout, Recipe

__all__ = ["Holdout", "Recipe", "built_in_recipes", "load_recipe"]
