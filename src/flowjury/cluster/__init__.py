"""Work spread over Dask workers, with the results of one process.

`connection` finds or starts a cluster, and `workers` hands out tasks. The process that the user
started is the *driver*. A task is a fit, or the whole road for one sensor's archive. It is a pure
function of what the driver sent, and the driver alone writes the outputs. So when a worker dies,
Dask has only to repeat its task.
"""
