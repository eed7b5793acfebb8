# For looking at a project. Its own logging may write files.
version: 1
disable_existing_loggers: false
loggers: {}
