"""The labeling page. It shows a job's record, and keeps nothing that the record lacks.

A `Job` says what the rows look like and how far the work has come. A `Desk` shares the job's
questions among people and writes their answers to the record, and a `Server` shows the desk in
their browsers. The command and `BrowserOracle` each bring a job.
"""
