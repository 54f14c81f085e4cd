"""The analyst's web pages: served from a store, or written into one file as a report.

A module in `pages` reads the store and returns a `Page`: a template's name and its values. It knows
nothing of HTTP, so `app` serves the same pages that `report` joins into a file. Templates reach
other pages only through `links`, which give paths in the one case and fragments in the other.

Every page works without JavaScript. Charts are SVG, laid out in percentages by `charts`, since the
Content-Security-Policy allows no inline style or script. `static/console.js` adds self-updating,
keys, copying and the choice of theme.

The console has no privileges. `actions` writes verdicts, rules and requests for blocks into the
store, and the sensor takes them from there. `access` decides who may ask.
"""
