package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"toolgate/internal/store"
)

// A heading starts the signed statement of a pack. No checkpoint starts with either.
const (
	packHeading   = "toolgate evidence pack\n"
	packHeadingV2 = "toolgate evidence pack v2\n"
)

// heading is that of the oldest version that has all of the filter's members. A verifier ignores
// members that it does not know, and would take the pack for all that the others select. It
// refuses a heading that it does not know.
func (f Filter) heading() string {
	if f.Reviewer != "" {
		return packHeadingV2
	}
	return packHeading
}

// packStatement is the gateway's signed claim that a pack has every entry that
// matches its filter. Inclusion proofs alone cannot show that none was left out.
type packStatement struct {
	Filter  Filter    `json:"filter"`
	Size    int64     `json:"size"`
	Root    tlog.Hash `json:"root"`
	Entries int64     `json:"entries"`
	// Digest is the SHA-256 of the pack's entry lines, each with its newline.
	Digest tlog.Hash `json:"digest"`
}

// selection is some entries' numbers, and a digest of their lines.
type selection struct {
	runs  []run
	lines hash.Hash
}

func newSelection() *selection { return &selection{lines: sha256.New()} }

func (s *selection) add(seq int64, line []byte) {
	if last := len(s.runs) - 1; last >= 0 && s.runs[last].to == seq {
		s.runs[last].to++
	} else {
		s.runs = append(s.runs, run{seq, seq + 1})
	}
	fmt.Fprintf(s.lines, "%s\n", line)
}

func (s *selection) digest() tlog.Hash { return tlog.Hash(s.lines.Sum(nil)) }

// packer makes an evidence pack. It passes over an entry only on the ledger's own word, bound to
// the checkpoint, that it cannot match: a vouched summary, or the statement of an archive file.
type packer struct {
	*exporter
	matcher
	progress Progress
	head     checkpoint
	done     *archived
	// inStore has the entries that match and were not archived when it was made, and chosen those written so far.
	inStore, chosen *selection
}

func (x *exporter) pack(ctx context.Context, opts ExportOptions) error {
	kept, err := opts.Kept.open(&x.signer.key)
	if failure, ok := asHistoryError(err); ok {
		return errors.New(failure.Reason)
	}
	p := packer{exporter: x, matcher: opts.matcher(), progress: opts.Progress, chosen: newSelection()}
	if err := besideArchivers(func() error { return p.searchStore(ctx) }); err != nil {
		return err
	}
	proofs := x.prover(p.head, x.folder)
	continues, err := proofs.consistency(ctx, newest(kept))
	if _, tooOld := errors.AsType[*NeedsArchiveError](err); tooOld {
		return fmt.Errorf("%w: %w", ErrKeptIsArchived, err)
	}
	if err != nil {
		return err
	}
	if err := p.writeArchived(ctx); err != nil {
		return err
	}
	if err := p.writeStored(ctx); err != nil {
		return err
	}
	statement, err := json.Marshal(packStatement{opts.Filter, p.head.size, p.head.root, x.written.Entries, p.chosen.digest()}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err := x.writeJSON(checkpointLine{Checkpoint: p.head.signed, Pack: x.signer.sign(opts.heading() + string(statement) + "\n")}); err != nil {
		return err
	}
	if err := p.writeProofs(ctx, proofs); err != nil || len(kept) == 0 {
		return err
	}
	return x.writeJSON(proofLine{Extends: new(newest(kept).size), Consistency: continues})
}

// searchStore finds the entries in the store that match, and checks that what it has read and passed over leads to the checkpoint.
func (p *packer) searchStore(ctx context.Context) error {
	own, err := p.file.recent(&p.signer.key)
	if err != nil {
		return err
	}
	if p.done, err = p.archived(ctx); err != nil {
		return err
	}
	now, err := p.snapshot(ctx)
	if err != nil {
		return err
	}
	switch p.head, err = now.head(&p.signer.key); {
	case err != nil:
		return err
	case !p.head.exists():
		return errNoCheckpoint
	case now.size < p.head.size:
		return errShorter(now.size, p.head.size)
	}
	root, err := p.searchBlocks(ctx, now.size)
	if err != nil {
		return err
	}
	if root != p.head.root {
		return errNotAsSigned
	}
	if filed := newest(own); filed.history >= p.head.history {
		_, err = p.prover(p.head, nil).consistency(ctx, filed)
	}
	if _, tooOld := errors.AsType[*NeedsArchiveError](err); tooOld {
		return nil
	}
	return err
}

// searchBlocks returns the root that the sealed entries have.
func (p *packer) searchBlocks(ctx context.Context, size int64) (tlog.Hash, error) {
	p.inStore = newSelection()
	t := p.done.tree(p.head.history).frontier
	var summaries []store.Record
	for from := t.size; from < size; {
		block := from / tileWidth
		to := min((block+1)*tileWidth, size)
		var err error
		if len(summaries) == 0 {
			if summaries, err = p.summaries(ctx, p.head.history, block, 1, size); err != nil {
				return tlog.Hash{}, err
			}
		}
		stored := summaries[0].Value
		if root, ok := p.signer.vouchedRoot(stored); ok && to-from == tileWidth && to <= p.head.size && !p.mayMatch(stored) {
			t.push(root, tileHeight, nil)
		} else if err := p.searchBlock(ctx, from, to, &t); err != nil {
			return tlog.Hash{}, err
		}
		p.progress.tell(to, size)
		from, summaries = to, summaries[1:]
	}
	return t.root(), nil
}

func (p *packer) searchBlock(ctx context.Context, from, to int64, t *frontier) error {
	return p.lines(ctx, from, to, func(seq int64, line []byte) error {
		if p.matches(line) {
			p.inStore.add(seq, line)
		}
		if seq >= p.head.size {
			return checkUnsealed(seq, line)
		}
		t.push(tlog.RecordHash(line), 0, nil)
		return nil
	})
}

func (p *packer) write(seq int64, line []byte) error {
	p.chosen.add(seq, line)
	return p.writeEntry(line, seq < p.head.size)
}

func (p *packer) writeArchived(ctx context.Context) error {
	for _, e := range p.done.extentsFor(p.matcher) {
		if p.folder == nil {
			return &NeedsArchiveError{p.done.public()}
		}
		statements, err := p.folder.statements(ctx, e, e.From)
		if err != nil {
			return err
		}
		for _, s := range slices.DeleteFunc(statements, func(s fileStatement) bool { return !p.mayMatchIn(s.Scope) }) {
			if err := p.folder.reread(ctx, s, p.writeFromFile); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *packer) writeFromFile(f *fileReader) error {
	if err := f.readNames(); err != nil || !p.mayBeAmong(f.names.mayContain) {
		return err
	}
	return f.readEntries(func(seq int64, line []byte) error {
		if !p.matches(line) {
			return nil
		}
		return p.write(seq, line)
	})
}

// writeStored reads again the entries that searchStore found, which were too many to keep.
func (p *packer) writeStored(ctx context.Context) error {
	again := newSelection()
	err := p.linesAnywhere(ctx, p.inStore.runs, func(seq int64, line []byte) error {
		again.add(seq, line)
		return p.write(seq, line)
	})
	if again.digest() != p.inStore.digest() {
		return cmp.Or(err, errNotAsSigned)
	}
	return err
}

func (p *packer) writeProofs(ctx context.Context, proofs *prover) error {
	for _, r := range p.chosen.runs {
		for seq := r.from; seq < min(r.to, p.head.size); seq++ {
			proof, err := proofs.inclusion(ctx, seq)
			if err != nil {
				return err
			}
			if err := p.writeJSON(proofLine{Entry: &seq, Inclusion: proof}); err != nil {
				return err
			}
		}
	}
	return nil
}
