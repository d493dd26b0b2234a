package ledger

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"
)

// proofLine is a line of an export after its checkpoint. One pair of fields, or
// Hashes, is set.
type proofLine struct {
	// Hashes are the leaf hashes of up to 256 entries of a whole export.
	Hashes []byte `json:"hashes,omitzero"`

	Entry     *int64      `json:"entry,omitzero"`
	Inclusion []tlog.Hash `json:"inclusion,omitzero"`

	Extends     *int64      `json:"extends,omitzero"`
	Consistency []tlog.Hash `json:"consistency,omitzero"`

	Manifest string `json:"manifest,omitzero"`
	Content  string `json:"content,omitzero"`
}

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

// ExportOptions choose what is exported.
type ExportOptions struct {
	// Filter, unless it is empty, makes the export an evidence pack.
	Filter
	// Kept adds to a pack the proof that it continues the newest of these.
	Kept     Kept
	Progress Progress
}

// Exported counts the entries written, and those of them not yet sealed.
type Exported struct {
	Entries  int64 `json:"entries"`
	Unsealed int64 `json:"unsealed"`
}

// Export writes the ledger as JSON Lines: entries, then what proves them. It
// holds nothing open in the store while it waits for w.
//
// A whole export copies the store as it is, damage included. A pack is signed,
// so it fails with a *HistoryError unless the whole ledger verifies. What was
// written before an error does not verify as the export that was asked for.
func (r *Reader) Export(ctx context.Context, w io.Writer, opts ExportOptions) (Exported, error) {
	x := exporter{Reader: r, out: bufio.NewWriterSize(w, 64<<10), manifests: manifestSet{}}
	write := x.whole
	if opts.matcher().selective() {
		write = x.pack
	}
	if err := write(ctx, opts); err != nil {
		return Exported{}, err
	}
	if opts.carriesManifests() {
		if err := x.writeManifests(ctx); err != nil {
			return Exported{}, err
		}
	}
	return x.written, x.out.Flush()
}

// Export seals what is waiting, then exports.
func (l *Ledger) Export(ctx context.Context, w io.Writer, opts ExportOptions) (Exported, error) {
	// If this fails, the export shows the newest entries as unsealed.
	_ = l.Seal(ctx)
	return l.Reader.Export(ctx, w, opts)
}

// carriesManifests is false for a pack of some tenants. A manifest names every
// tenant's agents and tools, and cannot be cut down without breaking its hash.
func (f Filter) carriesManifests() bool { return len(f.Tenants) == 0 }

// manifestSet holds the digests of the manifests that lines refer to.
type manifestSet map[string]bool

func (s manifestSet) add(line []byte) {
	if digest := member(line, manifestMember); digest != nil && !s[string(digest)] {
		s[string(digest)] = true
	}
}

type exporter struct {
	*Reader
	written   Exported
	out       *bufio.Writer
	manifests manifestSet
}

func (x *exporter) writeLine(line []byte) error {
	// A bufio.Writer repeats its first error.
	_, _ = x.out.Write(line)
	return x.out.WriteByte('\n')
}

func (x *exporter) writeJSON(value any) error {
	return x.writeLine(must(json.Marshal(value, jsontext.AllowInvalidUTF8(true))))
}

func (x *exporter) writeEntry(line []byte, sealed bool) error {
	x.written.Entries++
	if !sealed {
		x.written.Unsealed++
	}
	x.manifests.add(line)
	return x.writeLine(line)
}

func (x *exporter) whole(ctx context.Context, opts ExportOptions) error {
	now, err := x.snapshot(ctx)
	if err != nil {
		return err
	}
	// A bad checkpoint is exported as it is, for verification to report.
	head, _ := now.head(&x.signer.key)
	err = x.lines(ctx, 0, now.size, func(seq int64, line []byte) error {
		opts.Progress.tell(seq+1, now.size)
		return x.writeEntry(line, seq < head.size)
	})
	if err != nil {
		return err
	}
	if err := x.writeJSON(checkpointLine{Checkpoint: now.signed}); err != nil {
		return err
	}
	for from := int64(0); from < head.size; from += sealBatch {
		hashes, err := x.leafHashes(ctx, head, from)
		if err != nil {
			return err
		}
		for tile := range slices.Chunk(hashes, tileWidth*tlog.HashSize) {
			if err := x.writeJSON(proofLine{Hashes: tile}); err != nil {
				return err
			}
		}
	}
	return nil
}

// run is the entries from <= seq < to.
type run struct{ from, to int64 }

func (x *exporter) pack(ctx context.Context, opts ExportOptions) error {
	kept, err := opts.Kept.open(&x.signer.key)
	if failure, ok := asHistoryError(err); ok {
		return errors.New(failure.Reason)
	}
	var f findings
	var chosen []run
	m, digest := opts.matcher(), sha256.New()
	err = x.walk(ctx, &f, VerifyOptions{Progress: opts.Progress}, func(line []byte) error {
		if !m.matches(line) {
			return nil
		}
		seq := f.Entries - 1
		if last := len(chosen) - 1; last >= 0 && chosen[last].to == seq {
			chosen[last].to++
		} else {
			chosen = append(chosen, run{seq, seq + 1})
		}
		fmt.Fprintf(digest, "%s\n", line)
		return x.writeEntry(line, seq < f.head.size)
	})
	if err != nil {
		return err
	}
	statement, err := json.Marshal(packStatement{opts.Filter, f.head.size, f.head.root, x.written.Entries, tlog.Hash(digest.Sum(nil))}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err := x.writeJSON(checkpointLine{Checkpoint: f.head.signed, Pack: x.signer.sign(opts.heading() + string(statement) + "\n")}); err != nil {
		return err
	}
	return x.writeProofs(ctx, f.head, chosen, newest(kept))
}

func (x *exporter) writeProofs(ctx context.Context, head checkpoint, chosen []run, kept checkpoint) error {
	p := x.prover(head)
	for _, r := range chosen {
		for seq := r.from; seq < min(r.to, head.size); seq++ {
			proof, err := p.inclusion(ctx, seq)
			if err != nil {
				return err
			}
			if err := x.writeJSON(proofLine{Entry: &seq, Inclusion: proof}); err != nil {
				return err
			}
		}
	}
	if !kept.exists() {
		return nil
	}
	proof, err := p.consistency(ctx, kept)
	if err != nil {
		return err
	}
	return x.writeJSON(proofLine{Extends: &kept.size, Consistency: proof})
}

func (x *exporter) writeManifests(ctx context.Context) error {
	for _, digest := range slices.Sorted(maps.Keys(x.manifests)) {
		content, err := x.Manifest(ctx, digest)
		if err != nil {
			return err
		}
		if len(content) == 0 {
			continue
		}
		if err := x.writeJSON(proofLine{Manifest: digest, Content: string(content)}); err != nil {
			return err
		}
	}
	return nil
}
