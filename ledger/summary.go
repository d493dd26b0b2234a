package ledger

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/mod/sumdb/tlog"

	"toolgate/internal/store"
)

// The names of members as Encode writes them. Quotes inside a value are
// escaped, so these bytes appear in a line nowhere else.
const (
	timeMember     = `,"time":`
	eventMember    = `,"event":`
	callMember     = `,"call":`
	sagaMember     = `,"saga":`
	agentMember    = `,"agent":`
	reviewerMember = `,"reviewer":`
	tenantMember   = `,"tenant":`
	manifestMember = `,"manifest":`
)

// member returns a text member of a line as it is written, without its quotes.
// It spares a pass over the whole ledger from decoding every entry.
func member(line []byte, name string) []byte {
	// Searching from the name's first letter skips the many commas and quotes.
	for from := 2; from < len(line); {
		found := bytes.Index(line[from:], []byte(name[2:]))
		if found < 0 {
			break
		}
		start := from + found - 2
		from = start + len(name)
		if string(line[start:from]) != name {
			continue
		}
		for end := from + 1; end < len(line); end++ {
			switch line[end] {
			case '\\':
				end++
			case '"':
				return line[from+1 : end]
			}
		}
	}
	return nil
}

// written returns text as member would find it.
func written(text string) []byte {
	quoted := appendText(nil, text)
	return quoted[1 : len(quoted)-1]
}

func lineTime(line []byte) (t time.Time) {
	// An unreadable time stays zero, which is before any range.
	_ = t.UnmarshalText(member(line, timeMember))
	return t
}

const (
	bloomBytes  = 512
	bloomProbes = 4
	summarySize = 16 + bloomBytes
)

// summary lets a search skip a block of 256 entries: it holds their span of
// time, in seconds, and a Bloom filter of their calls, sagas and tenants.
type summary struct {
	started     bool
	first, last int64
	bloom
}

func (s *summary) add(line []byte) {
	second := lineTime(line).Unix()
	if !s.started {
		s.started, s.first, s.last = true, second, second
	}
	s.first, s.last = min(s.first, second), max(s.last, second)
	for _, value := range summarizedMembers(line) {
		s.bloom.add(value)
	}
}

// summarizedMembers yields the name and the value of a line's call, saga and tenant, where it has them.
func summarizedMembers(line []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, name := range [...]string{callMember, sagaMember, tenantMember} {
			if value := member(line, name); value != nil && !yield(name, value) {
				return
			}
		}
	}
}

// bloom is a Bloom filter.
type bloom [bloomBytes]byte

func (b *bloom) add(value []byte) {
	for _, bit := range bloomBits(value) {
		b[bit/8] |= 1 << (bit % 8)
	}
}

func (b *bloom) include(other *bloom) {
	for i := range b {
		b[i] |= other[i]
	}
}

func (b *bloom) mayContain(value []byte) bool {
	for _, bit := range bloomBits(value) {
		if b[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

func bloomBits(value []byte) (bits [bloomProbes]uint16) {
	hash := xxhash.Sum64(value)
	for i := range bits {
		bits[i] = uint16(hash>>(16*i)) % (bloomBytes * 8)
	}
	return bits
}

func (s *summary) encode() []byte {
	b := binary.BigEndian.AppendUint64(make([]byte, 0, summarySize), uint64(s.first))
	return append(binary.BigEndian.AppendUint64(b, uint64(s.last)), s.bloom[:]...)
}

func decodeSummary(b []byte) (s summary, ok bool) {
	if len(b) < summarySize {
		return s, false
	}
	s.first, s.last = int64(binary.BigEndian.Uint64(b)), int64(binary.BigEndian.Uint64(b[8:]))
	s.started, s.bloom = true, bloom(b[16:])
	return s, true
}

// vouch appends to an encoded summary the root of its block, and a MAC of both. A pack
// relies on such a summary, and reads the block of any other, such as one of store format 1.
func (s *Signer) vouch(summary []byte, root tlog.Hash) []byte {
	vouched := slices.Concat(summary, root[:])
	mac := hmac.New(sha256.New, s.summaryKey)
	mac.Write(vouched)
	return mac.Sum(vouched)
}

// vouchedRoot returns the root of the block that a stored summary is known to describe.
func (s *Signer) vouchedRoot(stored []byte) (root tlog.Hash, ok bool) {
	if len(stored) < summarySize+tlog.HashSize {
		return root, false
	}
	root = tlog.Hash(stored[summarySize:])
	return root, hmac.Equal(stored, s.vouch(stored[:summarySize], root))
}

// summaries returns those of a batch of the blocks of size entries, starting at one and going in steps of 1 or -1.
func (r *Reader) summaries(ctx context.Context, h history, block, step, size int64) ([]store.Record, error) {
	var keys []store.Key
	for n := block; n >= 0 && n*tileWidth < size && len(keys) < summaryBatch; n += step {
		keys = append(keys, summaryKey(h, n))
	}
	return r.store.Get(ctx, keys...)
}
