package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"
)

// VerifyExport checks an export, an evidence pack or an archive file with nothing but a public
// key. Damage is in the Report; an error means that the check could not be
// made. It reads the file at two places at once, so that memory stays bounded.
func VerifyExport(ctx context.Context, file io.ReaderAt, opts VerifyOptions) (Report, error) {
	if opts.Key == nil {
		return Report{}, errors.New("verifying an export needs the ledger's public key")
	}
	if isArchiveFile(file) {
		var f findings
		return f.conclude(verifyArchiveFile(ctx, &f, io.NewSectionReader(file, 0, math.MaxInt64), opts))
	}
	v := exportCheck{entries: newCursor(ctx, file), proofs: newCursor(ctx, file), manifests: manifestSet{}}
	err := v.run(opts)
	// A file that could not be read to its end explains any other finding.
	return v.conclude(cmp.Or(v.entries.err(), v.proofs.err(), err))
}

// cursor reads the lines of an export that are not empty.
type cursor struct {
	ctx     context.Context
	scanner *bufio.Scanner
	number  int64
	stopped error
}

func newCursor(ctx context.Context, file io.ReaderAt) *cursor {
	return &cursor{ctx: ctx, scanner: newScanner(asUTF8(io.NewSectionReader(file, 0, math.MaxInt64)))}
}

// next returns nil at the end.
func (c *cursor) next() []byte {
	for c.stopped = c.ctx.Err(); c.stopped == nil && c.scanner.Scan(); {
		if c.number++; len(c.scanner.Bytes()) > 0 {
			return c.scanner.Bytes()
		}
	}
	return nil
}

func (c *cursor) err() error {
	if errors.Is(c.scanner.Err(), bufio.ErrTooLong) {
		return broken("line %d is longer than %d MiB, which no line of an export is", c.number+1, maxLine>>20)
	}
	return cmp.Or(c.stopped, c.scanner.Err())
}

type exportCheck struct {
	findings
	entries, proofs *cursor
	// proof is the line under the proofs cursor; nil at the end or at a bad line.
	proof     *proofLine
	badProof  error
	manifests manifestSet
}

func endsEntries(line []byte) bool {
	return line == nil || bytes.HasPrefix(line, []byte(checkpointPrefix))
}

func (v *exportCheck) run(opts VerifyOptions) (err error) {
	line := v.proofs.next()
	for ; !endsEntries(line); line = v.proofs.next() {
		v.Entries++
	}
	var end checkpointLine
	if line != nil && json.Unmarshal(line, &end, json.RejectUnknownMembers(true)) != nil {
		return broken("the checkpoint on line %d is unreadable", v.proofs.number)
	}
	if end.Checkpoint == "" {
		return errNoCheckpoint
	}
	if v.head, err = opts.Key.checkpoint(end.Checkpoint); err != nil {
		return broken("the checkpoint %v", err)
	}
	kept, err := opts.Kept.open(opts.Key)
	if err != nil {
		return err
	}
	v.Entries = 0
	v.advance()
	if end.Pack == "" {
		err = v.whole(kept, opts.Progress)
	} else {
		err = v.pack(end.Pack, newest(kept), opts)
	}
	if err != nil {
		return err
	}
	return v.checkManifests()
}

func (v *exportCheck) advance() {
	v.proof = nil
	line := v.proofs.next()
	if line == nil {
		return
	}
	if err := json.Unmarshal(line, &v.proof, json.RejectUnknownMembers(true)); err != nil || v.proof == nil || !v.proof.ofOneKind() {
		v.proof, v.badProof = nil, v.stray()
	}
}

// ofOneKind reports whether the line has exactly one kind of proof material. Each
// line is verified as one kind, so a second would pass unchecked.
func (p *proofLine) ofOneKind() bool {
	kinds := []bool{p.Hashes != nil, p.Entry != nil || p.Inclusion != nil, p.Extends != nil || p.Consistency != nil, p.Manifest+p.Content != ""}
	return len(slices.DeleteFunc(kinds, func(has bool) bool { return !has })) == 1
}

func (v *exportCheck) stray() error {
	return broken("line %d comes after the checkpoint, and is not proof material that belongs there", v.proofs.number)
}

// nextEntry returns nil after the last.
func (v *exportCheck) nextEntry() []byte {
	line := v.entries.next()
	if endsEntries(line) {
		return nil
	}
	v.manifests.add(line)
	return line
}

func (v *exportCheck) nextLeaf() *tlog.Hash {
	if v.proof == nil || len(v.proof.Hashes) < tlog.HashSize {
		return nil
	}
	leaf := (*tlog.Hash)(v.proof.Hashes)
	if v.proof.Hashes = v.proof.Hashes[tlog.HashSize:]; len(v.proof.Hashes) == 0 {
		v.advance()
	}
	return leaf
}

func (v *exportCheck) whole(kept []checkpoint, progress Progress) error {
	a := newAudit(&v.findings, frontier{}, kept, progress)
	for line := v.nextEntry(); line != nil; line = v.nextEntry() {
		var claimed *tlog.Hash
		if a.sealed() {
			claimed = v.nextLeaf()
		}
		a.add(line, claimed)
	}
	for leaf := v.nextLeaf(); leaf != nil; leaf = v.nextLeaf() {
		a.claim(*leaf)
	}
	return a.verdict()
}

func (v *exportCheck) pack(signed string, kept checkpoint, opts VerifyOptions) error {
	text, err := opts.Key.open(signed)
	if err != nil {
		return broken("the pack's statement %v", err)
	}
	var statement packStatement
	heading, text, _ := strings.Cut(text, "\n")
	if json.Unmarshal([]byte(text), &statement) != nil || heading+"\n" != statement.Filter.heading() || statement.Size != v.head.size || statement.Root != v.head.root {
		return broken("the pack's statement is not about its checkpoint")
	}
	v.Pack = &statement.Filter

	digest, previous := sha256.New(), int64(-1)
	for line := v.nextEntry(); line != nil; line = v.nextEntry() {
		if previous, err = v.packEntry(line, previous); err != nil {
			return err
		}
		fmt.Fprintf(digest, "%s\n", line)
		v.Entries++
		opts.Progress.tell(v.Entries, statement.Entries)
	}
	if seq, ok := v.proven(); ok {
		return errMissingFromPack(seq)
	}
	if tlog.Hash(digest.Sum(nil)) != statement.Digest {
		return broken("the pack's entries are not those that were signed for it: it had %d, and has %d", statement.Entries, v.Entries)
	}
	return v.packExtends(kept)
}

// proven returns the entry that the next inclusion proof is for.
func (v *exportCheck) proven() (seq int64, ok bool) {
	if v.proof == nil || v.proof.Entry == nil {
		return 0, false
	}
	return *v.proof.Entry, true
}

func errMissingFromPack(seq int64) error {
	return brokenAt(seq, "entry %d was removed, moved or damaged: the pack has a proof for it, and it is not in its place", seq)
}

func (v *exportCheck) packEntry(line []byte, previous int64) (int64, error) {
	seq, _, numbered := lineSeq(line)
	proven, hasProof := v.proven()
	switch {
	case hasProof && (!numbered || proven < seq):
		return 0, errMissingFromPack(proven)
	case !numbered:
		return 0, broken("line %d is not an entry", v.entries.number)
	case seq <= previous:
		return 0, brokenAt(seq, "entry %d is repeated or out of order", seq)
	case seq >= v.head.size:
		v.Unsealed++
		return seq, checkUnsealed(seq, line)
	case !hasProof || proven != seq:
		return 0, brokenAt(seq, "entry %d has no proof: it was inserted, or its proof was removed", seq)
	case tlog.CheckRecord(v.proof.Inclusion, v.head.size, v.head.root, seq, tlog.RecordHash(line)) != nil:
		return 0, brokenAt(seq, "entry %d is not the one that was sealed: it or its proof was edited", seq)
	}
	v.advance()
	return seq, nil
}

// packExtends compares a pack with the newest kept checkpoint. Without the
// other entries, that takes a proof from the gateway.
func (v *exportCheck) packExtends(kept checkpoint) error {
	var proof tlog.TreeProof
	if v.proof != nil && v.proof.Extends != nil {
		if *v.proof.Extends == kept.size {
			proof = slices.Clone(v.proof.Consistency)
		}
		v.advance()
	}
	if !kept.exists() {
		return nil
	}
	if len(proof) == 0 && kept.size > 0 && kept.size < v.head.size {
		return broken("the pack has no proof that it continues the kept checkpoint of %d entries; ask for one made with `gateway ledger export --checkpoint`", kept.size)
	}
	v.agreed = 1
	return v.head.extends(kept, proof)
}

func (v *exportCheck) checkManifests() error {
	for ; v.proof != nil; v.advance() {
		if !v.manifests[v.proof.Manifest] {
			return v.stray()
		}
		if manifestDigest([]byte(v.proof.Content)) != v.proof.Manifest {
			return broken("the manifest on line %d is not the one that the entries refer to", v.proofs.number)
		}
		delete(v.manifests, v.proof.Manifest)
	}
	v.manifestsMissing = len(v.manifests)
	return v.badProof
}
