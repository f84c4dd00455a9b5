"""One typed function for each verb. They return records and print nothing."""
