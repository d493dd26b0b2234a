package change

import (
	"net/http"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/ledger"
)

// RenewCredentials replaces the credentials in all that is stored to be sent for a
// call, with those in the headers of its retry. It reports whether they were new.
func (tx *Tx) RenewCredentials(rec *call.Call, live http.Header) bool {
	body := tx.Head(rec.ID)
	if body == nil {
		return false
	}
	renewal, differs := request.NewRenewal(body.Request.Header, live)
	if !differs {
		return false
	}
	renewal.Apply(&body.Request)
	tx.SaveBody(rec.ID, body)
	if undos := records.Undos.Get(tx.Tx, string(rec.ID)); undos != nil {
		renewUndos(*undos, renewal)
		records.Undos.Put(tx.Tx, string(rec.ID), undos)
	}
	// Bodies and undos are overwritten unchecked by whatever has read their call.
	tx.Save(rec)
	tx.Record(CallEntry(rec, ledger.Entry{Event: ledger.CallCredentialRenewed}))
	return true
}

// catchUpCredentials is for undos that were rendered from the headers with which
// their call was sent. A retry may have renewed those while it was in flight.
func (tx *Tx) catchUpCredentials(rec *call.Call, undos []compensate.Undo, sent http.Header) {
	if !request.HasCredentials(sent) {
		return
	}
	if body := tx.Head(rec.ID); body != nil {
		renewal, _ := request.NewRenewal(sent, body.Request.Header)
		renewUndos(undos, renewal)
	}
}

func renewUndos(undos []compensate.Undo, renewal request.Renewal) {
	for i, undo := range undos {
		renewal.Apply(&undos[i].Request)
		if undo.Read != nil {
			renewal.Apply(undo.Read)
		}
	}
}
