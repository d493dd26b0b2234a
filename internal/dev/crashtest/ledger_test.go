package crashtest

import (
	"bytes"
	"fmt"
	"iter"
	"path/filepath"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/server"
	"toolgate/internal/txn"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

const entriesArchived = "ledger entries archived"

// readLedger verifies the ledger, in the store and its archive, and returns what it let leave, and what it and the store say of grants.
func (r *run) readLedger() (book, grantBook) {
	t, ctx := r.t, r.t.Context()
	s, err := r.store.open()
	must(t, err)
	defer s.Close()
	settings, err := server.Compile(config.Load(filepath.Join(r.fleet.dirs[0], "gateway.yaml"), config.Options{}))
	must(t, err)
	keys, err := vault.Open(ctx, s, vault.Secrets{Current: settings.Config.Secret.Value()})
	must(t, err)
	chain, err := ledger.Open(ctx, server.LedgerOptions(settings.Config, s, keys, zerolog.Nop()))
	must(t, err)
	verdict, err := chain.Verify(ctx, ledger.VerifyOptions{Archive: r.archive})
	if must(t, err); !verdict.Valid {
		t.Errorf("the ledger does not verify: %+v", verdict)
	}
	r.count(entriesArchived, int(verdict.Archived))
	if start, err := s.LogStart(ctx); err != nil || start != verdict.Archived {
		t.Errorf("%d entries are archived, and the store's log starts at %d (%v)", verdict.Archived, start, err)
	}

	entries, sends := book{}, 0
	grants := grantBook{}
	var ofPauses []ledger.Entry
	for e := range r.exportedEntries(chain) {
		r.count("ledger entries", 1)
		if e.Grant != "" {
			r.noteGrantEntry(grants, e)
		}
		if e.Pause != "" || e.Event == ledger.CallSending {
			ofPauses = append(ofPauses, e)
		}
		switch {
		case e.Event == ledger.CallSending, e.Event == ledger.UndoSending:
			key := bookKey{e.Call, e.Event}
			entries[key] = append(entries[key], e.Time)
			sends++
		case e.Note == string(call.OwnerLost) && (e.Event == ledger.CallUnknown || e.Event == ledger.UndoUnknown):
			r.count(sendsInterrupted, 1)
		case e.Event == ledger.CallHeld:
			r.count("calls held", 1)
		case e.Event == ledger.EntriesArchived:
			r.count("archive files", 1)
		}
	}
	if arrived := int(r.bank.arrived.Load()); arrived > sends {
		r.object(unrecorded, "%d writes arrived, and the ledger knows of %d", arrived, sends)
	}
	r.judgePausesInLedger(ofPauses)
	must(t, grants.readUses(ctx, txn.New(s, keys)))
	return entries, grants
}

// exportedEntries yields every entry, archived or not, from a whole export.
func (r *run) exportedEntries(chain *ledger.Ledger) iter.Seq[ledger.Entry] {
	var export bytes.Buffer
	_, err := chain.Export(r.t.Context(), &export, ledger.ExportOptions{Archive: r.archive})
	must(r.t, err)
	return func(yield func(ledger.Entry) bool) {
		var seq int64
		for line := range bytes.Lines(export.Bytes()) {
			if !bytes.HasPrefix(line, fmt.Appendf(nil, `{"seq":%d,`, seq)) {
				return
			}
			e, err := ledger.Decode(seq, line)
			if must(r.t, err); !yield(e) {
				return
			}
			seq++
		}
	}
}
