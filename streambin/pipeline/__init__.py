"""One step of a job: binning, predictions, rows that wait for their labels, and the journal."""
