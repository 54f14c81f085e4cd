"""Work spread over Dask workers, with the results of one process.

`connection` finds or starts a cluster, and `workers` hands out tasks. The process that the user
started is the *driver*. It holds all state that lasts, and every task is a pure function of what
the driver sent. So when a worker dies, Dask has only the last few tasks to repeat.
"""
