"""An evaluation as one HTML page that needs no network and runs no script.

`survey` works out what to show of the traffic, `performance` and `traffic` draw on a `canvas`, and
`page` fills the template. Names from a user's files are escaped in the page, and each plot is an
image of its own in which they are plain text.
"""
