"""COSMIC: recurrent states of each participant, fed with commonsense."""
