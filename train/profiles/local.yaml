# Jobs as processes on this machine, two at a time. Each plans for half of the memory.
executor: local
points_per_job: 16
parallel_jobs: 2
timeout_minutes: 1440
