"""Running a job: choosing its connectors, the loop, and the checkpoints. `running` is the way in."""
