"""The front ends, the tools that drive them, and the brief of each mode."""
