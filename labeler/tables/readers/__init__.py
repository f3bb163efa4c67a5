"""One reader for each file format, and the detection of headers and non-data rows.

Each reader returns a `RawTable` of text cells. This package may import `cells`, `columns` and `dates` from
`tables`, and the layers below `tables`, but not type inference or roles.
"""
