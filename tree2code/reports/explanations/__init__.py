"""Why a row gets its prediction, and why a split asks what it does."""
