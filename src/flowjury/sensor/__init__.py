"""The long-running sensor behind `flowjury watch`.

One loop, in `loop`, takes records from a source in `sources`, judges them, and commits to the store
about once a second: new revisions of incidents, the alerts that are owed, and all that a restart
needs but slow `evidence`. A revision is stored before it is reported, unless the store takes
nothing: see `unsaved`. `outputs` deliver from the store on threads of their own, and `blocking`
acts on it, so neither can hold up detection.
"""
