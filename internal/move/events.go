package move

import "toolgate/ledger"

// The ledger's events for a move.
const (
	storeMoved    ledger.Event = "store.moved"
	storeReopened ledger.Event = "store.reopened"
)
