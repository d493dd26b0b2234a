package ledger

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// Key is the public key that checks a ledger's signatures.
type Key struct{ verifier note.Verifier }

// ParseKey reads a key as Signer.PublicKey prints it.
func ParseKey(text string) (*Key, error) {
	verifier, err := note.NewVerifier(strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf("not a ledger key as `gateway ledger key` prints it: %w", err)
	}
	return &Key{verifier}, nil
}

// ReadKey reads a key that was saved to a file.
func ReadKey(r io.Reader) (*Key, error) {
	text, err := io.ReadAll(io.LimitReader(asUTF8(r), 1024))
	if err != nil {
		return nil, err
	}
	return ParseKey(string(text))
}

// open returns the text of a note that this key signed.
func (k *Key) open(signed string) (string, error) {
	n, err := note.Open([]byte(signed), note.VerifierList(k.verifier))
	if _, foreign := errors.AsType[*note.UnverifiedNoteError](err); foreign {
		return "", errors.New("is signed by another key")
	}
	if err != nil {
		return "", errors.New("does not match its signature")
	}
	return n.Text, nil
}

// Signer signs checkpoints, evidence packs and archives.
type Signer struct {
	key    Key
	public string
	notes  noteSigner
	// summaryKey is the key of the MACs on summaries.
	summaryKey []byte
}

type noteSigner struct {
	note.Verifier
	private ed25519.PrivateKey
}

func (s noteSigner) Sign(text []byte) ([]byte, error) { return ed25519.Sign(s.private, text), nil }

// NewSigner returns the signer whose Ed25519 key has this seed.
func NewSigner(seed [32]byte) *Signer {
	private := ed25519.NewKeyFromSeed(seed[:])
	public := private.Public().(ed25519.PublicKey)
	digest := sha256.Sum256(public)
	text := must(note.NewEd25519VerifierKey(fmt.Sprintf("toolgate/%x", digest[:8]), public))
	key := must(ParseKey(text))
	summaryKey := must(hkdf.Expand(sha256.New, seed[:], "toolgate ledger summaries", sha256.Size))
	return &Signer{key: *key, public: text, notes: noteSigner{key.verifier, private}, summaryKey: summaryKey}
}

// PublicKey returns the key that an auditor needs, in signed-note form.
func (s *Signer) PublicKey() string { return s.public }

func (s *Signer) sign(text string) string {
	return string(must(note.Sign(&note.Note{Text: text}, s.notes)))
}

// must is for calls that fail only on input that this package never makes.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// history counts the times that an operator has accepted a changed ledger.
// Within one history, every checkpoint extends the ones before it.
type history uint32

// checkpoint is a signed statement of the tree over the first size entries.
type checkpoint struct {
	history history
	size    int64
	root    tlog.Hash
	signed  string
}

func (c checkpoint) exists() bool { return c.signed != "" }

func (c checkpoint) compare(d checkpoint) int {
	return cmp.Or(cmp.Compare(c.history, d.history), cmp.Compare(c.size, d.size))
}

// text is the body of a C2SP checkpoint. Each history has its own origin line,
// so that no two signed trees of one origin ever disagree.
func (c checkpoint) text(keyName string) string {
	origin := keyName
	if c.history > 0 {
		origin = fmt.Sprintf("%s/%d", keyName, c.history)
	}
	return fmt.Sprintf("%s\n%d\n%s\n", origin, c.size, c.root)
}

func (s *Signer) checkpoint(h history, size int64, root tlog.Hash) checkpoint {
	c := checkpoint{history: h, size: size, root: root}
	c.signed = s.sign(c.text(s.notes.Name()))
	return c
}

// checkpoint checks and reads a signed checkpoint. Its errors complete a
// sentence that starts "the checkpoint".
func (k *Key) checkpoint(signed string) (checkpoint, error) {
	text, err := k.open(signed)
	if err != nil {
		return checkpoint{}, err
	}
	c := checkpoint{signed: signed}
	if lines := strings.Split(text, "\n"); len(lines) == 4 {
		// Whatever fails to parse here fails the comparison below.
		h, _ := strconv.ParseUint(strings.TrimPrefix(lines[0], k.verifier.Name()+"/"), 10, 32)
		size, _ := strconv.ParseUint(lines[1], 10, 62)
		c.history, c.size = history(h), int64(size)
		c.root, _ = tlog.ParseHash(lines[2])
	}
	if c.text(k.verifier.Name()) != text {
		return checkpoint{}, errors.New("is a signed note of another kind")
	}
	return c, nil
}
