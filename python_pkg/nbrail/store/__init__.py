"""What is kept: records in a database, and a folder of files for each run."""
