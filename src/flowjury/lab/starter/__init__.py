"""Trains the starter model from the lab's runs.

A lab is one small, fast, clean network, and a model that saw only that would learn the lab. So the
packets of each run (`recording`) are replayed many times as other networks. A `plan` says when,
between whom and through what kind of sensor each recorded flow is replayed. `attacks` plans
the attacks at other paces and sizes, and `routine` plans the normal traffic and pushes it towards
them. `scenes` meters the result, as a capture and as a flow log.

`recipe.toml` lists the kinds of attack and their experts: which records each one takes, and the
few features that it may read, most of them in one direction only. `examples` picks each expert's
rows, and `fitting` fits them and freezes the model.
"""
