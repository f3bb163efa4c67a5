"""The acquisition functions of the aims, which give the value of labelling each candidate.

These modules may import the models, the aims' shared modules and `stopping`, but no concrete aim.
"""
