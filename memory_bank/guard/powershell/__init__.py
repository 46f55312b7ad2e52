"""Following a PowerShell command without running it, to the same acts that a bash command gives."""
