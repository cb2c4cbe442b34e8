"""Every key of a scenario: its shape, its meaning and the record that it becomes."""
