# snakemake --profile profiles/sbatch
# For a SLURM cluster that keeps no accounts and soon forgets finished jobs. Elsewhere, use profiles/slurm.
executor: cluster-generic
jobs: 100
retries: 2
latency-wait: 60
seconds-between-status-checks: 5

# Add --account and --partition here.
cluster-generic-submit-cmd: >-
  sbatch --parsable --cpus-per-task={threads} --mem={resources.mem_mb} --time={resources.runtime}
  --output=.snakemake/log/slurm-%j.log
cluster-generic-cancel-cmd: scancel
# A job that SLURM has forgotten counts as failed: it is submitted again, and skips what it had finished.
cluster-generic-status-cmd: >-
  sh -c 'jobs=$(squeue --me --states=all --noheader --format="%i %T") || exec echo running;
  case $(echo "$jobs" | sed -n "s/^$0 //p") in
  COMPLETED) echo success;;
  ""|BOOT_FAIL|CANCELLED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT) echo failed;;
  *) echo running;; esac'
