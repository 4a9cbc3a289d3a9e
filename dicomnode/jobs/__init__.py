"""The job store: tables, queue and spool."""
