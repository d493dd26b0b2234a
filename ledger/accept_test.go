package ledger

import (
	"errors"
	"strings"
	"testing"

	"toolgate/internal/dev/storetest"
)

func TestAcceptingARestoreIsOnTheRecord(t *testing.T) {
	lost := sealedFixture(t, 100, 200)
	auditors := lost.kept()
	f := sealedFixture(t, 100)
	f.Config = lost.Config
	entry, err := Accept(t.Context(), f.Options, "alice", nil)
	check(t, err)
	if entry.Seq != 100 || !strings.Contains(entry.Note, "the last checkpoint had size 200") {
		t.Errorf("recorded %+v", entry)
	}
	f.sealAt(300)

	for _, report := range []Report{f.verify(VerifyOptions{}), verifyExport(t, f.export(ExportOptions{}), Kept{})} {
		wantReport(t, report, true, `HISTORY WAS CHANGED: at entry 100`)
		if len(report.Accepted) != 1 || report.Accepted[0].Reviewer != "alice" {
			t.Errorf("accepted: %+v", report.Accepted)
		}
	}
	wantReport(t, verifyExport(t, f.export(ExportOptions{Filter: Filter{Saga: "order-1"}}), Kept{}), true, "HISTORY WAS CHANGED")
	// An operator cannot accept on an auditor's behalf.
	wantReport(t, f.verify(VerifyOptions{Kept: auditors}), false, "HISTORY WAS CHANGED")

	// A replica whose own file is from before starts; the old store no longer does.
	replica := sealedFixture(t, 150)
	replica.Store.Close()
	replica.Store = f.Store
	replica.open()
	_, err = Open(t.Context(), lost.Options)
	wantHistoryError(t, err, "from before an acceptance")
}

func TestThereIsNothingToAcceptInASoundLedger(t *testing.T) {
	for _, f := range []*fixture{newFixture(t), sealedFixture(t, 5)} {
		f.fill(7)
		if _, err := Accept(t.Context(), f.Options, "alice", nil); !errors.Is(err, ErrIntact) || must(f.Store.LogSize(t.Context())) != 7 {
			t.Errorf("Accept = %v", err)
		}
	}
}

func TestAnAcceptanceCutShortCanBeRepeated(t *testing.T) {
	for commit := 1; commit <= 2; commit++ {
		f := sealedFixture(t, 300)
		f.flip(tileKey(0, 0, 0), 0)
		faulty := &storetest.Faulty{Store: f.Store}
		f.Store = faulty
		faulty.BreakNth(commit, storetest.Lost)
		if _, err := Accept(t.Context(), f.Options, "alice", nil); !errors.Is(err, storetest.ErrInjected) {
			t.Fatalf("Accept = %v", err)
		}
		wantReport(t, f.verify(VerifyOptions{}), false, "proof material")
		_, err := Accept(t.Context(), f.Options, "alice", nil)
		check(t, err)
		wantReport(t, f.verify(VerifyOptions{}), true, "HISTORY WAS CHANGED")
	}
}

func TestDamageThatAGatewayFindsStopsItsWrites(t *testing.T) {
	f := sealedFixture(t, 300)
	l := f.open()
	report, err := l.Verify(t.Context(), VerifyOptions{Kept: forked(newFixture(t), 100).kept()})
	check(t, errors.Join(err, l.Err()))
	wantReport(t, report, false, "forked")

	f.flip(tileKey(0, 0, 0), 0)
	report, err = l.Verify(t.Context(), VerifyOptions{})
	check(t, err)
	wantReport(t, report, false, "proof material")
	wantHistoryError(t, l.Err(), "proof material")
	if signed, err := l.Checkpoint(t.Context()); err != nil || string(signed) != f.kept().notes[0] {
		t.Errorf("Checkpoint = %q, %v", signed, err)
	}
}
