# A Slurm job array with one GPU a job. Copy this file and add your partition and account.
executor: slurm
points_per_job: 64
parallel_jobs: 8
timeout_minutes: 240
# log_folder: must be on a disk that all nodes share; by default it is in your cache folder.
slurm:  # keywords of submitit's SlurmExecutor
  gpus_per_node: 1
  cpus_per_task: 4
  mem: 32G
  signal_delay_s: 120
