"""Step tables, with a row for each step: the way into a dataset from any log, and back out.

An import reads its source once (`readers`) into a scratch file of Arrow batches (`table`), gives
each column a role (`roles`), passes over the batches to find the fields (`profile`, `inference`,
`schema`), and again to convert them (`steps`) and cut them into episodes (`episodes`).
"""
