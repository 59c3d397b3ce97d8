"""The methods that search for a team policy."""
