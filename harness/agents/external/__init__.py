"""An external model is one that bimode does not call.

It plays by running `bimode episode`, once for each turn.
"""
