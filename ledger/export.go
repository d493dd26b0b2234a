package ledger

import (
	"bufio"
	"context"
	"errors"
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

// ExportOptions choose what is exported.
type ExportOptions struct {
	// Filter, unless it is empty, makes the export an evidence pack.
	Filter
	// Kept adds to a pack the proof that it continues the newest of these.
	Kept Kept
	// Archive is the folder that has the archived entries. It may be empty.
	Archive  string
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
// so it fails with a *HistoryError unless all that it rests on is as it was sealed.
// Either fails with a *NeedsArchiveError or an *ArchiveError if it needs archived entries
// and cannot have them. What was written before an error does not verify as the export that was asked for.
func (r *Reader) Export(ctx context.Context, w io.Writer, opts ExportOptions) (Exported, error) {
	x := exporter{Reader: r, lineWriter: lineWriter{bufio.NewWriterSize(w, 64<<10)}, folder: newFolder(opts.Archive, &r.signer.key), manifests: manifestSet{}}
	write := x.whole
	if opts.matcher().selective() {
		write = x.pack
	}
	if err := write(ctx, opts); err != nil {
		return Exported{}, err
	}
	if opts.carriesManifests() {
		if err := x.writeManifests(ctx, x.lineWriter, x.manifests.sorted()); err != nil {
			return Exported{}, err
		}
	}
	return x.written, x.Flush()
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

func (s manifestSet) sorted() []string { return slices.Sorted(maps.Keys(s)) }

// lineWriter writes the lines of an export or of an archive file.
type lineWriter struct{ *bufio.Writer }

func (w lineWriter) writeLine(line []byte) error {
	// A bufio.Writer repeats its first error.
	_, _ = w.Write(line)
	return w.WriteByte('\n')
}

func (w lineWriter) writeJSON(value any) error {
	return w.writeLine(must(json.Marshal(value, jsontext.AllowInvalidUTF8(true))))
}

func (w lineWriter) writeHashes(leaves []byte) error {
	for tile := range slices.Chunk(leaves, tileWidth*tlog.HashSize) {
		if err := w.writeJSON(proofLine{Hashes: tile}); err != nil {
			return err
		}
	}
	return nil
}

type exporter struct {
	*Reader
	lineWriter
	folder    *folder
	written   Exported
	manifests manifestSet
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
	err = x.linesAnywhere(ctx, []run{{0, now.size}}, func(seq int64, line []byte) error {
		opts.Progress.tell(seq+1, now.size)
		return x.writeEntry(line, seq < head.size)
	})
	if err != nil {
		return err
	}
	if err := x.writeJSON(checkpointLine{Checkpoint: now.signed}); err != nil {
		return err
	}
	var hashes []byte
	for from := int64(0); from < head.size; {
		more, err := x.leafHashesAnywhere(ctx, head, from)
		if err != nil {
			return err
		}
		hashes, from = append(hashes, more...), from+int64(len(more)/tlog.HashSize)
		ready := len(hashes)
		if from < head.size {
			ready -= ready % (tileWidth * tlog.HashSize) // only the last line may be short
		}
		if err := x.writeHashes(hashes[:ready]); err != nil {
			return err
		}
		hashes = hashes[ready:]
	}
	return nil
}

// run is the entries from <= seq < to.
type run struct{ from, to int64 }

// linesAnywhere is lines for some runs, in order. It takes from the archive the entries that the store no longer has.
func (x *exporter) linesAnywhere(ctx context.Context, runs []run, visit func(seq int64, line []byte) error) error {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return r.from == r.to })
	visitWanted := func(seq int64, line []byte) error {
		if len(runs) == 0 || seq != runs[0].from {
			return nil
		}
		if runs[0].from++; runs[0].from == runs[0].to {
			runs = runs[1:]
		}
		return visit(seq, line)
	}
	for len(runs) > 0 {
		err := x.lines(ctx, runs[0].from, runs[0].to, visitWanted)
		if errors.Is(err, errJustArchived) {
			err = x.readFileHolding(ctx, runs[0].from, func(f *fileReader) error { return f.readEntries(visitWanted) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leafHashesAnywhere is leafHashes, but it takes from the archive those that the store no longer has.
func (x *exporter) leafHashesAnywhere(ctx context.Context, head checkpoint, from int64) ([]byte, error) {
	hashes, err := x.leafHashes(ctx, head, from)
	if errors.Is(err, errJustArchived) {
		err = x.readFileHolding(ctx, from, func(f *fileReader) error {
			if err := f.readHashes(nil); err != nil {
				return err
			}
			first := f.statement.From
			hashes = f.leaves[(from-first)*tlog.HashSize : (min(f.statement.To, head.size)-first)*tlog.HashSize]
			return nil
		})
	}
	return hashes, err
}

func (x *exporter) readFileHolding(ctx context.Context, seq int64, use func(*fileReader) error) error {
	a, err := x.archived(ctx)
	if err != nil {
		return err
	}
	return x.folder.readHolding(ctx, a, seq, use)
}

// writeManifests leaves out any that the store lacks.
func (r *Reader) writeManifests(ctx context.Context, out lineWriter, digests []string) error {
	for _, digest := range digests {
		content, err := r.Manifest(ctx, digest)
		if err != nil {
			return err
		}
		if len(content) == 0 {
			continue
		}
		if err := out.writeJSON(proofLine{Manifest: digest, Content: string(content)}); err != nil {
			return err
		}
	}
	return nil
}
