"""From labels to answers: data frames, summaries, corrections and Spark."""
