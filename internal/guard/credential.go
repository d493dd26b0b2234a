package guard

import (
	"toolgate/internal/call"
	"toolgate/internal/request"
)

// This file is about credentials that an agent sends through the gateway. They
// expire, and a call's probes and undos may need one long after it was sent.

// mayRenewCredentials reports whether a request under a call's key may differ from
// it in its credentials. Before the call has left, that would let one user spend
// another's approval. An anonymous caller is known only by its credentials.
func mayRenewCredentials(rec *call.Call) bool {
	return rec.Caller.Agent != "" && rec.HasLeft()
}

// renewCredentials gives a call those of the request that has been found to repeat it.
func (tx *writeTx) renewCredentials(rec *call.Call) {
	if live := tx.req.Request.Header; request.HasCredentials(live) && tx.RenewCredentials(rec, live) {
		tx.BindAlias(tx.req.identity.Fingerprint, rec) // its next retry may come under another key
	}
}
