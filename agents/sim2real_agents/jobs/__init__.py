"""What long commands share: workers, progress, signals and their folders."""
