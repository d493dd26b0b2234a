package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	checkpointPrefix = `{"checkpoint":`
	// maxLine is the longest line that is read from any file.
	maxLine = 32 << 20
	// rotateAt is the size at which the checkpoints file is set aside.
	rotateAt = 8 << 20
	// recentBytes is how much of that file's end the gateway reads itself.
	recentBytes = 32 << 10
)

// checkpointLine is a line of the checkpoints file, and the line of an export
// that ends its entries.
type checkpointLine struct {
	Checkpoint string    `json:"checkpoint"`
	Time       time.Time `json:"time,omitzero"`
	// Pack is the signed statement of an evidence pack.
	Pack string `json:"pack,omitempty"`
}

// asUTF8 honours the byte order mark that an editor or a shell may have added.
func asUTF8(r io.Reader) io.Reader {
	return fullReader{transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
}

// fullReader fills each buffer that it is given. A Scanner searches its whole
// line again after every read, which short reads would make quadratic.
type fullReader struct{ io.Reader }

func (r fullReader) Read(p []byte) (int, error) {
	n, err := io.ReadFull(r.Reader, p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

func newScanner(r io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 64<<10), maxLine)
	return scanner
}

// Kept is a set of signed checkpoints that were kept outside the store.
type Kept struct{ notes []string }

// ReadKept finds the checkpoints in a checkpoints file, in an earlier export,
// or in signed notes saved one after another. It skips a torn line.
func ReadKept(r io.Reader) (Kept, error) {
	kept, _, err := scanKept(asUTF8(r))
	if err == nil && len(kept.notes) == 0 {
		err = errors.New("it holds no checkpoint")
	}
	return kept, err
}

func scanKept(r io.Reader) (kept Kept, lines int, err error) {
	// A bare note is three lines of text, an empty one and a signature.
	var window [5]string
	scanner := newScanner(r)
	for ; scanner.Scan(); lines++ {
		copy(window[:], window[1:])
		window[4] = scanner.Text()
		var line checkpointLine
		switch {
		case strings.HasPrefix(window[4], checkpointPrefix) && json.Unmarshal(scanner.Bytes(), &line) == nil:
			kept.notes = append(kept.notes, line.Checkpoint)
		case strings.HasPrefix(window[4], "— ") && window[3] == "":
			kept.notes = append(kept.notes, strings.Join(window[:], "\n")+"\n")
		}
	}
	return kept, lines, scanner.Err()
}

// open checks every signature.
func (k Kept) open(key *Key) (checkpoints []checkpoint, err error) {
	checkpoints = make([]checkpoint, len(k.notes))
	for i, signed := range k.notes {
		if checkpoints[i], err = key.checkpoint(signed); err != nil {
			return nil, broken("kept checkpoint %d of %d %v", i+1, len(k.notes), err)
		}
	}
	return checkpoints, nil
}

// newest returns the zero checkpoint if there are none.
func newest(checkpoints []checkpoint) checkpoint {
	if len(checkpoints) == 0 {
		return checkpoint{}
	}
	return slices.MaxFunc(checkpoints, checkpoint.compare)
}

// checkpointFile is the path of the gateway's own file of checkpoints. It is
// opened for each use, so that it can be shipped, rotated or shared.
type checkpointFile string

func (f checkpointFile) previous() string { return string(f) + ".old" }

// recent returns the checkpoints at the end of the file.
func (f checkpointFile) recent(key *Key) (checkpoints []checkpoint, err error) {
	if f == "" {
		return nil, nil
	}
	kept, err := readTail(string(f))
	if err == nil && len(kept.notes) == 0 {
		kept, err = readTail(f.previous())
	}
	if err != nil {
		return nil, fmt.Errorf("reading ledger.checkpoints: %w", err)
	}
	for i, signed := range kept.notes {
		c, err := key.checkpoint(signed)
		switch {
		case err == nil:
			checkpoints = append(checkpoints, c)
		case i == len(kept.notes)-1:
			// Only the last one must be signed by this key. Earlier ones that are
			// not are skipped, as being from before an acceptance.
			return checkpoints, broken("the last checkpoint in the checkpoints file %v, so this is not the store that it was kept for", err)
		}
	}
	return checkpoints, nil
}

func readTail(path string) (Kept, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Kept{}, nil
	}
	if err != nil {
		return Kept{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Kept{}, err
	}
	kept, lines, err := scanKept(io.NewSectionReader(file, max(info.Size()-recentBytes, 0), recentBytes))
	// A single line with no checkpoint is taken for a first write that a crash cut
	// short. More lines mean that this is some other file.
	if err == nil && len(kept.notes) == 0 && lines > 1 {
		err = fmt.Errorf("%s is not a file of checkpoints; name another", path)
	}
	return kept, err
}

// prepare finds out at start-up whether the file can be written. A full disk is
// no reason not to start: it passes, and each seal tries again and reports it.
func (f checkpointFile) prepare() error {
	if err := f.write(nil); !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
		return err
	}
	return nil
}

func (f checkpointFile) append(c checkpoint) error {
	if info, err := os.Stat(string(f)); err == nil && info.Size() >= rotateAt {
		// A file that is append-only cannot be renamed, and is left to grow.
		_ = os.Rename(string(f), f.previous())
	}
	line := must(json.Marshal(checkpointLine{Checkpoint: c.signed, Time: time.Now().UTC().Truncate(time.Millisecond)}))
	return f.write(append(line, '\n'))
}

func (f checkpointFile) write(line []byte) (err error) {
	if f == "" {
		return nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("writing ledger.checkpoints: %w", err)
		}
	}()
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(string(f), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || line == nil {
		return err
	}
	if last := []byte("\n"); info.Size() > 0 {
		if _, err := file.ReadAt(last, info.Size()-1); err != nil {
			return err
		}
		if !bytes.Equal(last, []byte("\n")) {
			line = append([]byte("\n"), line...)
		}
	}
	if n, err := file.Write(line); err != nil {
		// Take back the part that fitted, unless another gateway has appended since.
		// If that fails too, readers skip the torn line.
		if now, err := file.Stat(); err == nil && now.Size() == info.Size()+int64(n) {
			_ = os.Truncate(string(f), info.Size())
		}
		return err
	}
	return file.Sync()
}
