# Jobs as processes on this machine, two at a time. Each plans as if it had the memory to itself,
# so set training.memory_gb for large batches.
executor: local
points_per_job: 16
parallel_jobs: 2
timeout_minutes: 1440
