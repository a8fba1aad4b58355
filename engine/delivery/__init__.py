"""What is handed over: one layer, counts with intervals, classified points and a report."""
