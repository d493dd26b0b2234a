package ledger

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Report is the result of a verification.
type Report struct {
	Valid bool `json:"valid"`
	// Entries is how many were read. The last Unsealed of them are under no
	// checkpoint yet.
	Entries  int64 `json:"entries"`
	Unsealed int64 `json:"unsealed"`
	// Archived is how many of a store's oldest entries are in an archive. Unchecked is
	// the same if that was not given, and otherwise they count among Entries.
	Archived  int64 `json:"archived,omitzero"`
	Unchecked int64 `json:"unchecked,omitzero"`
	// BreakAt is the first bad entry. It is nil if there is none, or if the
	// damage is of a kind that signatures cannot place.
	BreakAt *int64 `json:"break_at"`
	// Message says all of this to a person.
	Message string `json:"message"`
	// Accepted holds the entries by which operators accepted a changed history.
	Accepted []Entry `json:"accepted,omitempty"`
	// Pack is the filter of an evidence pack, and nil for a whole ledger.
	Pack *Filter `json:"pack,omitempty"`
	// File is set for one archive file, verified by itself.
	File *ArchiveFile `json:"file,omitempty"`
}

// Progress is told now and then how many entries have been read, and about how
// many there are.
type Progress func(done, total int64)

const progressEvery = 16384

func (p Progress) tell(done, total int64) {
	if p != nil && done%progressEvery == 0 {
		p(done, max(done, total))
	}
}

// findings is a Report in the making.
type findings struct {
	Report
	head checkpoint
	// agreed is how many kept checkpoints the ledger was found to continue.
	agreed int
	// notCompared counts the kept checkpoints that end among entries which were not read.
	notCompared int
	// files counts those of an archive that were checked, and replacedFiles those from a history that an acceptance replaced.
	files, replacedFiles int
	// manifestsMissing counts those that an export refers to and lacks.
	manifestsMissing int
}

// conclude turns a *HistoryError or an *ArchiveError into a finding. Any other error means that
// there is no verdict.
func (f *findings) conclude(err error) (Report, error) {
	failure, found := asHistoryError(err)
	if damage, ok := errors.AsType[*ArchiveError](err); ok {
		failure, found = &HistoryError{Reason: damage.Reason, at: damage.at}, true
	}
	if err != nil && !found {
		return Report{}, err
	}
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if found {
		f.BreakAt = failure.at
		say("NOT VALID: %s.", failure.Reason)
	} else {
		f.Valid = true
		f.describe(say)
	}
	for _, e := range f.Accepted {
		say("HISTORY WAS CHANGED: at entry %d, on %s, %q accepted a shorter or different ledger (%q). The entries before that one are vouched for only as they stood then.",
			e.Seq, e.Time.Format(time.RFC3339), e.Reviewer, e.Note)
	}
	if f.head.history > 0 && len(f.Accepted) == 0 {
		say("HISTORY WAS CHANGED: an operator accepted a shorter or different ledger before this checkpoint was signed.")
	}
	f.Message = strings.Join(sentences, " ")
	return f.Report, nil
}

func (f *findings) describe(say func(format string, args ...any)) {
	sealed := count(f.Entries-f.Unsealed, "entry", "entries")
	switch {
	case f.Pack != nil:
		say("Valid evidence pack: %s of %d, chosen by %s.", sealed, f.head.size, f.Pack.describe())
	case f.File != nil:
		say("Valid archive file: %s, numbered %d to %d, under a signed statement.", sealed, f.File.First, f.File.Last)
	default:
		say("Valid: %s under a signed checkpoint.", sealed)
	}
	if f.Unsealed > 0 {
		say("Not yet sealed, and so not verified: %s after those.", count(f.Unsealed, "entry", "entries"))
	}
	f.describeArchive(say)
	if f.agreed > 0 {
		say("It agrees with %s.", count(int64(f.agreed), "kept checkpoint", "kept checkpoints"))
	} else {
		say("No checkpoint kept elsewhere was compared, so an older copy would pass too.")
	}
	if f.notCompared > 0 {
		say("Not compared, for lack of the entries: %s.", count(int64(f.notCompared), "kept checkpoint", "kept checkpoints"))
	}
	switch {
	case f.manifestsMissing == 0:
	case f.Pack != nil && !f.Pack.carriesManifests():
		say("It names each policy only by its manifest's hash, as a pack for some tenants does.")
	default:
		say("It lacks %s that its entries refer to.", count(int64(f.manifestsMissing), "manifest", "manifests"))
	}
}

func (f *findings) describeArchive(say func(format string, args ...any)) {
	if f.Unchecked > 0 {
		say("Entries 0 to %d are archived, and were not checked: `gateway ledger verify --archive DIR` checks them too.", f.Unchecked-1)
	} else if f.Archived > 0 {
		say("Entries 0 to %d were read from %s.", f.Archived-1, count(int64(f.files), "archive file", "archive files"))
	}
	if f.replacedFiles > 0 {
		say("The folder also has %s from before an acceptance, sound but no longer part of the ledger.", count(int64(f.replacedFiles), "file", "files"))
	}
}

func (f *Filter) describe() string {
	var parts []string
	for _, field := range [][2]string{{"call", f.Call}, {"saga", f.Saga}, {"agent", f.Agent}, {"event", string(f.Event)}, {"reviewer", f.Reviewer}} {
		if field[1] != "" {
			parts = append(parts, fmt.Sprintf("%s %q", field[0], field[1]))
		}
	}
	if len(f.Tenants) > 0 {
		parts = append(parts, fmt.Sprintf("tenants %q", f.Tenants))
	}
	if !f.Since.IsZero() {
		parts = append(parts, "time since "+f.Since.Format(time.RFC3339))
	}
	if !f.Until.IsZero() {
		parts = append(parts, "time until "+f.Until.Format(time.RFC3339))
	}
	return strings.Join(parts, " and ")
}

func count(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
