"""From a question to a finding: ends, search, culprit, conditions."""
