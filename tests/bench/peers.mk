# The peers' pins conflict with labeler's and with each other's, so each has a virtual environment of its own.
# `make peers` creates them all, and `make peers PEERS="ezr river"` only those.
PEERS ?= asreview baybe ezr optuna river
# BayBE has no release for Python 3.15.
PEER_PYTHON ?= python3.14

.PHONY: peers
peers: $(PEERS:%=.peers/%/installed)

.peers/%/installed: pyproject.toml
	$(PEER_PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --group peer-$*
	touch $@
