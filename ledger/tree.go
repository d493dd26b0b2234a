package ledger

import (
	"crypto/sha256"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"toolgate/internal/store"
)

// frontier is an RFC 6962 tree reduced to what growing it takes: the roots of
// its perfect subtrees, largest first.
type frontier struct {
	size  int64
	roots []tlog.Hash
}

// push appends a perfect subtree of the given height. If made is not nil, it
// is told of that subtree and of each larger one that it completes.
func (f *frontier) push(hash tlog.Hash, height int, made func(height int, hash tlog.Hash)) {
	position := f.size >> height
	f.size += 1 << height
	for ; ; position, height = position>>1, height+1 {
		if made != nil {
			made(height, hash)
		}
		if position&1 == 0 {
			break
		}
		last := len(f.roots) - 1
		hash, f.roots = tlog.NodeHash(f.roots[last], hash), f.roots[:last]
	}
	f.roots = append(f.roots, hash)
}

func (f *frontier) clone() frontier { return frontier{f.size, slices.Clone(f.roots)} }

func (f *frontier) root() tlog.Hash {
	if f.size == 0 {
		return sha256.Sum256(nil)
	}
	last := len(f.roots) - 1
	hash := f.roots[last]
	for _, left := range slices.Backward(f.roots[:last]) {
		hash = tlog.NodeHash(left, hash)
	}
	return hash
}

// tree is a frontier that also makes the records kept beside the log: tiles of
// hashes, and a summary of each block of entries.
type tree struct {
	frontier
	history history
	// edge holds the unfinished tile of each level.
	edge    [tileLevels][]byte
	changed [tileLevels]bool
	block   summary
	// signer, if it is set, vouches for each summary.
	signer *Signer
	// finished holds the records completed since the last take.
	finished []store.Put
}

// add appends an entry, given its line and the line's hash.
func (t *tree) add(line []byte, leaf tlog.Hash) {
	t.block.add(line)
	t.push(leaf, 0, t.made)
}

func (t *tree) made(height int, hash tlog.Hash) {
	if height%tileHeight != 0 {
		return
	}
	level := height / tileHeight
	if level == 1 {
		t.finishBlock(hash)
	}
	t.edge[level], t.changed[level] = append(t.edge[level], hash[:]...), true
	if len(t.edge[level]) == tileWidth*tlog.HashSize {
		t.finished = append(t.finished, store.Put{Key: tileKey(t.history, level, edgeTile(t.size, level)-1), Value: t.edge[level]})
		t.edge[level], t.changed[level] = nil, false
	}
}

func (t *tree) finishBlock(root tlog.Hash) {
	value := t.block.encode()
	if t.signer != nil {
		value = t.signer.vouch(value, root)
	}
	t.finished = append(t.finished, store.Put{Key: summaryKey(t.history, t.size/tileWidth-1), Value: value})
	t.block = summary{}
}

// take returns the records that have changed since it was last called.
func (t *tree) take() []store.Put {
	records := t.finished
	for level, hashes := range t.edge {
		if t.changed[level] {
			records = append(records, store.Put{Key: tileKey(t.history, level, edgeTile(t.size, level)), Value: slices.Clip(hashes)})
		}
	}
	t.finished, t.changed = nil, [tileLevels]bool{}
	return records
}
