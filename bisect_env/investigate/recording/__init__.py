"""Turns the answer into the finding (`record`), and gathers what a bundle will need and only the search can get.

That is the two closest environments (`reproductions`), their sources (`case`), and their `vendor_reports`.
"""
