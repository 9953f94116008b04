"""Results of one probe from several machines, side by side. Start at `merged.merge`; `columns` has each machine's."""
