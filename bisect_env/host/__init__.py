"""This machine.

hardware, gpus, nvidia, amd, visible    its processor and the GPUs that this process was given
cache, ledger, room                     the cache folder, what is in use there, and eviction
processes, waiting                      child processes and waits that Ctrl-C ends
files, bundled                          file operations, and where the tool's own data is
"""
