"""The stopping rules of the aims, and the statistics that they rest on.

These modules may import the models and the aims' shared modules, but no concrete aim and not `acquisition`.
"""
