"""The workdir: where outputs and checkpoints are kept, on a local disk, a shared mount or S3."""
