"""What the job of each rule does."""
