"""Frozen models and the one engine that scores them.

Libraries fit; this package only scores, so it starts fast and a model outlives library upgrades.

A `Model` is a `Manifest`, which says what the numbers mean, and a `Graph`, which computes them.
The graph is a list of typed nodes. Each turns the matrices of earlier nodes into a new one, a row
at a time, so no score depends on the other rows of its batch or on the number of threads.

A model may also have a `Profile` of normal traffic, or have only that. It objects to rows that are
far from all its prototypes, and a row that it alone objects to is an anomaly.

A node checks every index and shape when it is built, whether from a fitted learner or from a file.
That is why the kernels here may run without bounds checks.
"""
