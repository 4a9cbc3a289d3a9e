"""The running node: listener, worker, sender and their supervisor."""
