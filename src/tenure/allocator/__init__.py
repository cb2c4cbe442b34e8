"""Who gets which GPUs.

Read it from the bottom up: `records` (the nouns), `bins` (the safe-lending rule on one host), `capacity`
(the index), `layout` (where unused blocks lie), `planner` (one job's placement), `policy` (who is served
under a reservation), `backlog` (who is served outside one), `rounds`, which puts them in order, and
`allocator`, which the engine talks to.
"""
