"""This machine: its cache folder, processes, hardware, and the data that ships with the tool."""
