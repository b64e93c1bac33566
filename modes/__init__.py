"""This package holds the front ends, the tools that drive them, and the brief that each mode gives."""
