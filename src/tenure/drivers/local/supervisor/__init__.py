"""The process that watches over one run, whether or not a server lives.

Every run forks it, and each check and probe waits for it to load, so it is imported by itself, as
`supervisor`, in `python -I -S`. It uses only the lightest modules of the standard library: no pathlib,
typing or subprocess.
"""
