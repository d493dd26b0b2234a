package change

import (
	"net/http"

	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/ledger"
)

// RenewCredentials replaces the credentials in all that is stored to be sent for a
// call, with those in the headers of its retry.
func (tx *Tx) RenewCredentials(rec *call.Call, live http.Header) {
	body := tx.Body(rec.ID)
	if body == nil {
		return
	}
	renewal, differs := request.NewRenewal(body.Request.Header, live)
	if !differs {
		return
	}
	renewal.Apply(&body.Request)
	tx.SaveBody(rec.ID, body)
	if undos := records.Undos.Get(tx.Tx, string(rec.ID)); undos != nil {
		for i, undo := range *undos {
			renewal.Apply(&(*undos)[i].Request)
			if undo.Read != nil {
				renewal.Apply(undo.Read)
			}
		}
		records.Undos.Put(tx.Tx, string(rec.ID), undos)
	}
	// Bodies and undos are overwritten unchecked by whatever has read their call.
	tx.Save(rec)
	tx.Record(CallEntry(rec, ledger.Entry{Event: ledger.CallCredentialRenewed}))
}
