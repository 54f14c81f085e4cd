"""Work spread over Dask workers, with the results of one process.

`connection` finds or starts a cluster, and `workers` hands out tasks. The process that the user
started is the *driver*. It holds all state that lasts, and every task is a pure function of files
and of what the driver sent. So when a worker dies, Dask has only the last few tasks to repeat.

`traffic` is the way in for an archive. Logs are parsed a file to a task (`logs`). Captures go
through four steps, which `captures` runs:

1. Workers decode `pieces` of the archive. The packets stay with them.
2. The driver takes each piece's times, fragments and DNS queries in order, and so runs the clock,
   the fragment table and the domain tally.
3. Workers deal the packets to `shards` by flow key, and meter each shard for one round of pieces.
   A flow is in one shard for life, so the end of a file means nothing to it.
4. The driver puts the shards' records in the order, and gives them the ids and slots, that one
   meter would have (`merging`). It adds the names that DNS gave (`naming`).

Where these steps cannot promise the same records, they raise `pieces.NeedsOneProcess`, and the
driver meters the archive itself.
"""
