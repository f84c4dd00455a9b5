-- When it last failed for a cause of its own. Ticks wait longer after each such failure.
ALTER TABLE subjects ADD COLUMN failed_at timestamptz;
