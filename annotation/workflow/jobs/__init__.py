"""The job queue, and the jobs that workers run."""
