"""Tasks: functions that are sent as messages, and what a running one can see and ask for."""
