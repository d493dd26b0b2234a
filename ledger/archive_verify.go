package ledger

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
)

// archiveAudit checks archive files, and compares them with the kept checkpoints that end within them.
type archiveAudit struct {
	*findings
	progress Progress
	// total is about how many entries the whole verification reads.
	total int64
	// kept holds the checkpoints not yet reached, smallest first.
	kept []checkpoint
	// accepted has the acceptances among the entries read.
	accepted []Entry
}

// file reads the rest of a file.
func (a *archiveAudit) file(f *fileReader) error {
	var forked error
	err := f.readHashes(func(t *frontier) {
		for ; len(a.kept) > 0 && a.kept[0].size == t.size; a.kept = a.kept[1:] {
			if a.kept[0].root == t.root() {
				a.agreed++
			} else if forked == nil {
				forked = forkedFrom(a.kept[0])
			}
		}
	})
	if err != nil {
		return err
	}
	err = f.readEntries(func(_ int64, line []byte) error {
		a.Entries++
		a.progress.tell(a.Entries, a.total)
		a.accepted = appendAcceptance(a.accepted, line)
		return nil
	})
	if err != nil {
		return err
	}
	return forked
}

// verifyArchive checks that a folder has every archived entry, and no file that speaks against the store.
// It follows the check of the store, which has shown that the signed record leads to the checkpoint.
func (r *Reader) verifyArchive(ctx context.Context, f *findings, d *folder, a *archived, kept []checkpoint, progress Progress) error {
	audit := archiveAudit{findings: f, progress: progress, total: f.Entries + a.size(), kept: sortedBySize(kept)}
	checked := map[fileName]bool{}
	for _, e := range a.Extents {
		statements, err := d.statements(ctx, e, e.From)
		if err != nil {
			return err
		}
		for _, s := range statements {
			if err := d.reread(ctx, s, audit.file); err != nil {
				return err
			}
			checked[s.name()] = true
			f.files++
		}
	}
	f.Accepted = append(audit.accepted, f.Accepted...)

	if err := d.list(); err != nil {
		return err
	}
	if len(d.misnamed) > 0 {
		return &ArchiveError{Reason: fmt.Sprintf("the archive in %s holds %q, which is not the name of one of its files: it was renamed, or does not belong there", d.path, d.misnamed[0])}
	}
	return r.verifyOtherFiles(ctx, f, d, slices.DeleteFunc(slices.Clone(d.files), func(n fileName) bool { return checked[n] }))
}

// verifyOtherFiles checks the files that the store's record does not name. One that is being archived just
// now agrees with the ledger. So would one from before a restore, if the store had not lost history.
func (r *Reader) verifyOtherFiles(ctx context.Context, f *findings, d *folder, names []fileName) error {
	// The folder was listed before this is read, so it covers every file unless history was lost.
	now, err := r.snapshot(ctx)
	if err != nil {
		return err
	}
	head, err := now.head(d.key)
	if err != nil {
		return err
	}
	p := r.prover(head, d)
	for _, name := range names {
		err := d.read(ctx, name, func(file *fileReader) error {
			if err := file.check(); err != nil {
				return err
			}
			if name.history < head.history {
				f.replacedFiles++
				return nil
			}
			_, err := p.consistency(ctx, file.statement.checkpoint())
			if _, differs := asHistoryError(err); differs {
				return file.damaged("holds entries that this ledger signed and the store does not have: the store was restored from an older copy, or has forked")
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// isArchiveFile tells an archive file, compressed or not, from an export.
func isArchiveFile(file io.ReaderAt) bool {
	start := make([]byte, len(filePrefix))
	_, _ = file.ReadAt(start, 0) // an error comes again when the file is verified
	return bytes.HasPrefix(start, gzipMagic) || string(start) == filePrefix
}

// verifyArchiveFile checks one file by itself.
func verifyArchiveFile(ctx context.Context, f *findings, file io.Reader, opts VerifyOptions) error {
	kept, err := opts.Kept.open(opts.Key)
	if err != nil {
		return err
	}
	reader, err := readStatement(ctx, file, "the file", opts.Key)
	if err != nil {
		return err
	}
	s := &reader.statement
	f.head, f.File = s.checkpoint(), &ArchiveFile{Name: s.name().String(), First: s.From, Last: s.To - 1}
	within := slices.DeleteFunc(slices.Clone(kept), func(c checkpoint) bool { return c.size < s.From || c.size > s.To })
	f.notCompared = len(kept) - len(within)
	audit := archiveAudit{findings: f, progress: opts.Progress, total: s.To - s.From, kept: sortedBySize(within)}
	err = audit.file(reader)
	f.Accepted = audit.accepted
	return err
}
