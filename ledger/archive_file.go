package ledger

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/bits"
	"slices"
	"sort"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"
)

// An archive file is gzipped JSON Lines: a signed statement, an index of names, the entries'
// leaf hashes, the entries, and their manifests. Each part can be checked against those
// before it, so a reader may stop as soon as it has what it needs.
const (
	fileHeading = "toolgate ledger archive\n"
	filePrefix  = `{"archive":`
	// maxFileEntries bounds a file, and with it the memory that reading one takes and the commit that trims the store.
	maxFileEntries = 256 * tileWidth
	// nameSize is how many bytes of a name's SHA-256 stand for it in the index.
	nameSize = 6
)

type (
	statementLine struct {
		Archive string `json:"archive"`
	}
	namesLine struct {
		Names []byte `json:"names"`
	}
)

// fileStatement is the gateway's signed word that a file holds the entries From <= seq < To.
type fileStatement struct {
	History history `json:"history"`
	From    int64   `json:"from"`
	To      int64   `json:"to"`
	// Left has the roots of the perfect subtrees of the first From entries, largest first.
	Left []tlog.Hash `json:"left"`
	// Root is that of the first To entries.
	Root  tlog.Hash `json:"root"`
	Scope scope     `json:"scope"`
	// Names is the SHA-256 of the index of names.
	Names     tlog.Hash `json:"names"`
	Manifests []string  `json:"manifests"`
}

func (s *fileStatement) name() fileName { return nameFor(s.History, s.From, s.To, s.Root) }

func (s *fileStatement) left() frontier { return frontier{s.From, slices.Clone(s.Left)} }

// checkpoint is what the statement says of the whole tree.
func (s *fileStatement) checkpoint() checkpoint {
	return checkpoint{history: s.History, size: s.To, root: s.Root}
}

// nameIndex lists a file's calls, sagas and tenants, as short hashes in order.
type nameIndex []byte

func shortHash(name []byte) [nameSize]byte {
	sum := sha256.Sum256(name)
	return [nameSize]byte(sum[:])
}

func (x nameIndex) mayContain(_ string, name []byte) bool {
	want := shortHash(name)
	_, found := sort.Find(len(x)/nameSize, func(i int) int { return bytes.Compare(want[:], x[i*nameSize:][:nameSize]) })
	return found
}

// fileContents is a file without its entries, which are read from the store as it is written.
type fileContents struct {
	statement fileStatement
	names     nameIndex
	leaves    []byte
}

func (r *Reader) writeArchiveFile(ctx context.Context, w io.Writer, c *fileContents) error {
	compressed := gzip.NewWriter(w)
	out := lineWriter{bufio.NewWriterSize(compressed, 64<<10)}
	signed := r.signer.sign(fileHeading + string(must(json.Marshal(c.statement))) + "\n")
	if err := errors.Join(out.writeJSON(statementLine{signed}), out.writeJSON(namesLine{c.names}), out.writeHashes(c.leaves)); err != nil {
		return err
	}
	if err := r.lines(ctx, c.statement.From, c.statement.To, func(_ int64, line []byte) error { return out.writeLine(line) }); err != nil {
		return err
	}
	if err := r.writeManifests(ctx, out, c.statement.Manifests); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return compressed.Close()
}

// fileReader reads an archive file from its start, and checks each part as it goes.
// Whatever is wrong with the file is an *ArchiveError.
type fileReader struct {
	fileContents
	ctx context.Context
	// label is what messages call the file.
	label   string
	scanner *bufio.Scanner
}

var gzipMagic = []byte{0x1f, 0x8b}

// readStatement begins to read a file, which may have been decompressed.
func readStatement(ctx context.Context, file io.Reader, label string, key *Key) (*fileReader, error) {
	f := &fileReader{ctx: ctx, label: label}
	buffered := bufio.NewReader(file)
	file = buffered
	if start, _ := buffered.Peek(len(gzipMagic)); bytes.Equal(start, gzipMagic) { // an error comes again at the next read
		var err error
		if file, err = gzip.NewReader(buffered); err != nil {
			return nil, f.unreadable(err)
		}
	}
	f.scanner = newScanner(file)
	f.scanner.Split(scanExactLines)
	var first statementLine
	if err := f.readJSON(&first, "its statement"); err != nil {
		return nil, err
	}
	if err := key.openStatement(first.Archive, fileHeading, &f.statement); err != nil {
		return nil, f.damaged("has a statement that %v", err)
	}
	s := &f.statement
	if s.From < 0 || s.To <= s.From || s.To-s.From > maxFileEntries || len(s.Left) != bits.OnesCount64(uint64(s.From)) {
		return nil, f.damaged("has a statement that describes no run of entries")
	}
	return f, nil
}

// scanExactLines is bufio.ScanLines without its tolerance: it keeps a carriage return, and wants the last newline.
func scanExactLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1, data[:end], nil
	}
	if atEOF && len(data) > 0 {
		return 0, nil, io.ErrUnexpectedEOF
	}
	return 0, nil, nil
}

func (f *fileReader) damaged(format string, args ...any) *ArchiveError {
	return &ArchiveError{Reason: f.label + " " + fmt.Sprintf(format, args...)}
}

// unreadable tells a failure of the disk, which leaves no verdict, from bytes that cannot be decompressed.
func (f *fileReader) unreadable(err error) error {
	if _, failed := errors.AsType[*fs.PathError](err); failed {
		return err
	}
	return f.damaged("is cut short or damaged (%v)", err)
}

func (f *fileReader) readLine(what string) ([]byte, error) {
	switch {
	case f.ctx.Err() != nil:
		return nil, f.ctx.Err()
	case f.scanner.Scan():
		return f.scanner.Bytes(), nil
	case f.scanner.Err() != nil:
		return nil, f.unreadable(f.scanner.Err())
	}
	return nil, f.damaged("is cut short: it ends before %s", what)
}

func (f *fileReader) readJSON(value any, what string) error {
	line, err := f.readLine(what)
	if err == nil && json.Unmarshal(line, value, json.RejectUnknownMembers(true)) != nil {
		return f.damaged("has something else in place of %s", what)
	}
	return err
}

// readNames reads on to the end of the index, unless that has been read.
func (f *fileReader) readNames() error {
	if f.names != nil {
		return nil
	}
	var line namesLine
	if err := f.readJSON(&line, "its index"); err != nil {
		return err
	}
	if line.Names == nil || sha256.Sum256(line.Names) != f.statement.Names {
		return f.damaged("has an index that is not the one that was signed")
	}
	f.names = line.Names
	return nil
}

// readHashes reads on to the end of the leaf hashes. Grown, if it is not nil, is shown the tree at each size from From to To.
func (f *fileReader) readHashes(grown func(*frontier)) error {
	if err := f.readNames(); err != nil {
		return err
	}
	if grown == nil {
		grown = func(*frontier) {}
	}
	t := f.statement.left()
	for grown(&t); t.size < f.statement.To; {
		var line proofLine
		if err := f.readJSON(&line, "its hashes"); err != nil {
			return err
		}
		if !line.ofOneKind() || int64(len(line.Hashes)) != min(f.statement.To-t.size, tileWidth)*tlog.HashSize {
			return f.damaged("has something else in place of its hashes")
		}
		for leaf := range slices.Chunk(line.Hashes, tlog.HashSize) {
			t.push(tlog.Hash(leaf), 0, nil)
			grown(&t)
		}
		f.leaves = append(f.leaves, line.Hashes...)
	}
	if t.root() != f.statement.Root {
		return f.damaged("has hashes that do not lead to its signed root")
	}
	return nil
}

// readEntries reads on to the end of the file. Visit is shown only lines that are as they were sealed.
func (f *fileReader) readEntries(visit func(seq int64, line []byte) error) error {
	if f.leaves == nil {
		if err := f.readHashes(nil); err != nil {
			return err
		}
	}
	for seq := f.statement.From; seq < f.statement.To; seq++ {
		line, err := f.readLine("its last entry")
		if err == nil && tlog.RecordHash(line) != f.leaf(seq) {
			err = f.damaged("was changed: %s", notAsSealed(seq, line).Reason)
		}
		if damage, ok := errors.AsType[*ArchiveError](err); ok {
			damage.at = new(seq)
		}
		if err != nil {
			return err
		}
		if err := visit(seq, line); err != nil {
			return err
		}
	}
	return f.readManifests()
}

func (f *fileReader) readManifests() error {
	for _, digest := range f.statement.Manifests {
		var line proofLine
		if err := f.readJSON(&line, "its manifests"); err != nil {
			return err
		}
		if !line.ofOneKind() || line.Manifest != digest || manifestDigest([]byte(line.Content)) != digest {
			return f.damaged("has a manifest that is not the one that its entries refer to")
		}
	}
	if f.scanner.Scan() {
		return f.damaged("has lines after its end")
	}
	if err := f.scanner.Err(); err != nil {
		return f.unreadable(err)
	}
	return nil
}

// check reads on to the end of the file, only to find out whether it is sound.
func (f *fileReader) check() error { return f.readEntries(func(int64, []byte) error { return nil }) }

func (c *fileContents) leaf(seq int64) tlog.Hash {
	return tlog.Hash(c.leaves[(seq-c.statement.From)*tlog.HashSize:])
}

// node returns the root of the nth perfect subtree of a height, if that ends within the file or is one of Left.
func (c *fileContents) node(height int, n int64) (_ tlog.Hash, ok bool) {
	from, end := c.statement.From, (n+1)<<height
	switch {
	case n%2 == 0 && from>>height == n+1:
		return c.statement.Left[bits.OnesCount64(uint64(n))], true
	case end <= from || end > c.statement.To:
		return tlog.Hash{}, false
	case height == 0:
		return c.leaf(n), true
	}
	left, _ := c.node(height-1, 2*n)
	right, _ := c.node(height-1, 2*n+1)
	return tlog.NodeHash(left, right), true
}
