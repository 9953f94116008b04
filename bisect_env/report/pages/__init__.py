"""report.html, for one search or for merged ones.

Start at `page.render`. `tiles`, `chart`, `details` and `heatmap` compute what the templates draw; `markup` fills them.
"""
