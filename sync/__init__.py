"""The clock of a take, its raw log and the folder layout."""
