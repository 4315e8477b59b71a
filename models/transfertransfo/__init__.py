"""TransferTransfo: a language model that writes and ranks replies in a persona."""
