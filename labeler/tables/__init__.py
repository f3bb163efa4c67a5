"""Reading, typing, matching and writing users' tables.

`loading.read_table` turns a file or a frame into a `Table`, and `writing.write_table` writes one. This
package may import `goal_text`, `parsing`, `core`, `utils` and `errors`, but not `storage` or `study`.
"""
