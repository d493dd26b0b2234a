package records

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"sync"

	"toolgate/internal/request"
)

// ID makes a record's ID from a keyed digest. Half of one is enough, since
// nobody without the key can search for a collision.
func ID(d request.Digest) string { return string(d[:idSize]) }

const idSize = 16

// Digester makes keyed digests, which name things in the store and the ledger
// without letting anyone test a guess at them. They are the same on every replica.
type Digester struct{ pool sync.Pool }

// NewDigester returns a Digester that is safe for concurrent use.
func NewDigester(key [32]byte) *Digester {
	return &Digester{pool: sync.Pool{New: func() any { return hmac.New(sha256.New, key[:]) }}}
}

// KeyID names an idempotency key, which belongs to one caller and upstream.
func (d *Digester) KeyID(caller request.Caller, upstream, key string) string {
	return ID(d.of("key", caller.ID(), upstream, key))
}

// UpstreamKey stands in for a caller's idempotency key at an upstream where
// callers share an account, so that their keys cannot collide there.
func (d *Digester) UpstreamKey(caller request.Caller, key string) string {
	return d.of("upstream key", caller.ID(), key).String()[:32]
}

// HoldCountID names a caller's count of holds.
func (d *Digester) HoldCountID(caller request.Caller) string { return ID(d.of("holds", caller.ID())) }

// WindowsID names a caller's open dedupe windows at an upstream.
func (d *Digester) WindowsID(caller request.Caller, upstream string) string {
	return ID(d.of("windows", caller.ID(), upstream))
}

// MarksID names the marks that a caller's sessions have in common.
func (d *Digester) MarksID(caller request.Caller) string { return ID(d.of("marks", caller.ID())) }

// SessionKey names a session that a caller claims: in the list of calls by session, and for its marks.
func (d *Digester) SessionKey(caller request.Caller, session string) string {
	return ID(d.of("agent session", caller.ID(), session))
}

// AccountID names what one agent, tenant or value has spent of a budget.
func (d *Digester) AccountID(budget, bucket string) string {
	return d.of("budget", budget, bucket).String()[:32]
}

// SessionID names the session that has a token.
func (d *Digester) SessionID(token string) string { return ID(d.of("session", token)) }

// SessionBasis digests the password or the setting that a sign-in trusted.
func (d *Digester) SessionBasis(basis string) request.Digest { return d.of("basis", basis) }

// PasswordTriesID names the count of tries at a name's password. A browser that
// has signed in before has a count of its own. Otherwise the ID is only two
// bytes, so that invented names cannot fill the store; and it is keyed, so that
// nobody can choose a name that shares another's count.
func (d *Digester) PasswordTriesID(name, browser string) string {
	id := ID(d.of("tries", name, browser))
	if browser == "" {
		return id[:2]
	}
	return id
}

// For digests parts for a purpose that names no record, such as a cookie's mark.
func (d *Digester) For(purpose string, parts ...string) request.Digest {
	return d.of(append([]string{"for " + purpose}, parts...)...)
}

// Answer returns the digest by which the ledger knows an answer's body.
func (d *Digester) Answer(answer *request.Answer) string {
	h := d.BeginAnswer()
	h.Write(answer.Body)
	return d.EndAnswer(h)
}

// BeginAnswer is Answer for a body that arrives in parts: write them to the
// hash, and then give it to EndAnswer.
func (d *Digester) BeginAnswer() hash.Hash { return d.begin("answer") }

// EndAnswer finishes what BeginAnswer began.
func (d *Digester) EndAnswer(h hash.Hash) string { return d.end(h).String() }

func (d *Digester) of(parts ...string) request.Digest { return d.end(d.begin(parts...)) }

// begin puts each part's length in front of it, so that no two lists of parts give the same bytes.
func (d *Digester) begin(parts ...string) hash.Hash {
	h := d.pool.Get().(hash.Hash)
	framed := make([]byte, 0, 128)
	for _, part := range parts {
		framed = append(binary.AppendUvarint(framed, uint64(len(part))), part...)
	}
	h.Write(framed)
	return h
}

func (d *Digester) end(h hash.Hash) (sum request.Digest) {
	h.Sum(sum[:0])
	h.Reset()
	d.pool.Put(h)
	return sum
}
