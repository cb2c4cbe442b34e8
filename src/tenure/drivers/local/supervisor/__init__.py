"""The process that watches over one run, whether or not a server lives.

Every run waits for it to start, so it is imported by itself, as `supervisor`, in `python -I -S`. It uses
only the quickest modules of the standard library: no pathlib, typing, contextlib, enum or subprocess.
"""
