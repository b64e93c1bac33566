"""Rank a week of posts in an endless feed."""
