"""Finds where the result changes. Start at `axes`, which searches each axis and gives the `answer`.

`axis_search` is the loop over one axis, helped by `prefetch`, `announcer` and `pace`. `seeds`, `survey` and `slowness`
each repeat it where one pass is not enough. `boundaries`, `inconclusive` and `notes` put the outcome into words. The
later stages ask an `experiment` whether a fault is still there in another environment.
"""
