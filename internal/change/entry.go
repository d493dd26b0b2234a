package change

import (
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/ledger"
)

// CallEntry completes an entry with what the ledger may know of a call.
func CallEntry(rec *call.Call, e ledger.Entry) ledger.Entry {
	e.Call, e.Saga = string(rec.ID), rec.Saga
	e.Agent, e.Tenant = rec.Caller.Name(), rec.Caller.Tenant
	e.Upstream, e.Tool, e.Method = rec.Upstream, rec.Tool, rec.Method
	e.Risk, e.Reasons, e.Shadow = rec.Risk.String(), call.ReasonCodes(rec.Reasons), rec.Shadow
	e.Fingerprint, e.Amends = rec.Fingerprint.String(), string(rec.Amends)
	if rec.Grant != nil {
		e.Grant, e.Givers = rec.Grant.ID, rec.Grant.Givers
	}
	return e
}

// SagaEntry completes an entry with what the ledger may know of a saga.
func SagaEntry(s *compensate.Saga, e ledger.Entry) ledger.Entry {
	e.Saga, e.Agent, e.Tenant = s.ID, s.Agent(), s.Caller.Tenant
	return e
}

// UndoEntry completes an entry with what the ledger may know of an undo.
func UndoEntry(s *compensate.Saga, task compensate.Task, e ledger.Entry) ledger.Entry {
	caller := s.CallerOf(task.Call)
	e.Saga, e.Agent, e.Tenant = s.ID, caller.Name(), caller.Tenant
	e.Call, e.Tool = string(task.Call), s.Step(task.Call).Tool
	return e
}

// Record puts a ledger entry into the transaction's own commit.
func (tx *Tx) Record(e ledger.Entry) {
	e.Time, e.Manifest = tx.Now, tx.Setup.ManifestSum
	tx.Log(e.Encode())
}
