"""From a finding to what people read and keep."""
