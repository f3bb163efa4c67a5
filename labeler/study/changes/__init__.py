"""Changes to an existing study: its plan, goals and factors, and the tables that are added to it.

The modules work on a `Session`, and may import the layers below `labeler.study`. They never import `Study`.
"""
