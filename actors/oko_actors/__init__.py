"""The engine that runs passes, the stages that it runs, and the changes that they make."""
