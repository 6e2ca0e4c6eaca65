"""The Parquet files that pass between steps, in a folder or on S3."""
