"""Results of one probe from several machines, side by side."""
