"""From marked records to incidents.

The `table` takes the jurors' `marks`, and `grouping` reads them record by record. A trigger opens
or extends an incident and draws in the members of the same *scope* from shortly before and after
it, so the count of a scan's ports includes those probed before any threshold was passed. Where two
kinds claim a flow, the more specific owns it.

Each row is a `finding`, graded by `severity`. `correlate` folds findings that tell of the same
thing, and drops none. `build` puts each into words, as an `incident`.
"""
