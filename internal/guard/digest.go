package guard

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"sync"

	"toolgate/internal/request"
)

// digester makes keyed digests, which name things in the store and the ledger
// without letting anyone test a guess at them.
type digester struct{ pool sync.Pool }

func newDigester(key [32]byte) *digester {
	return &digester{pool: sync.Pool{New: func() any { return hmac.New(sha256.New, key[:]) }}}
}

// begin starts a digest of parts, to which more bytes may be written.
func (d *digester) begin(parts ...string) hash.Hash {
	h := d.pool.Get().(hash.Hash)
	framed := make([]byte, 0, 128)
	for _, part := range parts {
		framed = append(binary.AppendUvarint(framed, uint64(len(part))), part...)
	}
	h.Write(framed)
	return h
}

func (d *digester) end(h hash.Hash) (sum request.Digest) {
	h.Sum(sum[:0])
	h.Reset()
	d.pool.Put(h)
	return sum
}

func (d *digester) of(parts ...string) request.Digest { return d.end(d.begin(parts...)) }

// Digest returns a keyed digest of parts, the same on every replica.
func (g *Guard) Digest(purpose string, parts ...string) request.Digest {
	return g.digests.of(append([]string{"for " + purpose}, parts...)...)
}

// answer is the digest by which the ledger knows an answer's body.
func (d *digester) answer(answer *request.Answer) string {
	h := d.beginAnswer()
	h.Write(answer.Body)
	return d.end(h).String()
}

func (d *digester) beginAnswer() hash.Hash { return d.begin("answer") }
