package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"toolgate/internal/store"
)

// A tile is a run of up to 256 hashes from every eighth level of the tree, as
// in package tlog. It only grows, so a later tile serves an earlier checkpoint.
const (
	tileHeight = 8
	tileWidth  = 1 << tileHeight
	tileLevels = 64 / tileHeight
)

// edgeTile returns the number of the unfinished tile at a level.
func edgeTile(size int64, level int) int64 { return size >> (tileHeight * (level + 1)) }

var errTiles = &HistoryError{Reason: "the stored hashes do not match the signed checkpoint"}

// loadTree returns the stored tree of the first size entries, which are whole
// blocks. Nothing vouches for it until its root is compared with a signed one.
func (r *Reader) loadTree(ctx context.Context, h history, size int64) (*tree, error) {
	keys := make([]store.Key, tileLevels)
	for level := range keys {
		keys[level] = tileKey(h, level, edgeTile(size, level))
	}
	records, err := r.store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	var edge [tileLevels][]byte
	for level, record := range records {
		length := int(size>>(tileHeight*level)%tileWidth) * tlog.HashSize
		if len(record.Value) < length {
			return nil, cmp.Or[error](r.checkNotArchived(ctx, size), errTiles)
		}
		edge[level] = record.Value[:length]
	}
	return treeWithEdge(h, edge), nil
}

// treeWithEdge returns the tree that has these unfinished tiles.
func treeWithEdge(h history, edge [tileLevels][]byte) *tree {
	t := &tree{history: h}
	for level, hashes := range slices.Backward(edge[:]) {
		t.edge[level] = slices.Clone(hashes)
		for hash := range slices.Chunk(hashes, tlog.HashSize) {
			t.push(tlog.Hash(hash), tileHeight*level, nil)
		}
	}
	return t
}

// prover makes proofs from stored tiles, and from archive files where those are
// gone. It checks each against the signed root before it gives it out.
type prover struct {
	*Reader
	head   checkpoint
	folder *folder
	// done is what was archived when a tile was last found missing.
	done *archived
	// Proofs of neighbouring entries share most of their hashes.
	tiles  map[store.Key][]byte
	hashes map[int64]tlog.Hash
	files  []*fileContents
}

// These bound what a prover remembers.
const proverTiles, proverHashes, proverFiles = 64, 1 << 16, 8

func (r *Reader) prover(head checkpoint, d *folder) *prover {
	return &prover{Reader: r, head: head, folder: d, done: &archived{}, tiles: map[store.Key][]byte{}, hashes: map[int64]tlog.Hash{}}
}

func (p *prover) reader(ctx context.Context) tlog.HashReader {
	return tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, err error) {
		if len(p.tiles) > proverTiles || len(p.hashes) > proverHashes {
			clear(p.tiles)
			clear(p.hashes)
		}
		hashes = make([]tlog.Hash, len(indexes))
		for i, index := range indexes {
			if hashes[i], err = p.hash(ctx, index); err != nil {
				return nil, err
			}
		}
		return hashes, nil
	})
}

func (p *prover) hash(ctx context.Context, index int64) (hash tlog.Hash, err error) {
	hash, known := p.hashes[index]
	if known {
		return hash, nil
	}
	tile := tlog.TileForIndex(tileHeight, index)
	isArchived := func() bool { return tile.N < edgeTile(p.done.size(), tile.L) }
	if !isArchived() {
		if hash, err = p.storedHash(ctx, tile, index); errors.Is(err, errTiles) {
			done, err := p.archived(ctx)
			if err != nil {
				return hash, err
			}
			p.done = done
		}
	}
	if isArchived() {
		hash, err = p.archivedHash(ctx, index)
	}
	if err == nil {
		p.hashes[index] = hash
	}
	return hash, err
}

func (p *prover) storedHash(ctx context.Context, tile tlog.Tile, index int64) (tlog.Hash, error) {
	key := tileKey(p.head.history, tile.L, tile.N)
	if _, ok := p.tiles[key]; !ok {
		records, err := p.store.Get(ctx, key)
		if err != nil {
			return tlog.Hash{}, err
		}
		p.tiles[key] = records[0].Value
	}
	hash, err := tlog.HashFromTile(tile, p.tiles[key], index)
	if err != nil {
		return hash, errTiles
	}
	return hash, nil
}

// archivedHash opens the file that holds a subtree's last entry, unless one that is open will do.
func (p *prover) archivedHash(ctx context.Context, index int64) (hash tlog.Hash, _ error) {
	height, n := tlog.SplitStoredHashIndex(index)
	for _, file := range p.files {
		if hash, ok := file.node(height, n); ok {
			return hash, nil
		}
	}
	err := p.folder.readForProof(ctx, p.done, (n+1)<<height-1, func(f *fileReader) error {
		if err := f.readHashes(nil); err != nil {
			return err
		}
		p.files = append(p.files[max(len(p.files)+1-proverFiles, 0):], &f.fileContents)
		hash, _ = f.node(height, n)
		return nil
	})
	return hash, err
}

// inclusion proves that an entry is in the tree.
func (p *prover) inclusion(ctx context.Context, seq int64) (tlog.RecordProof, error) {
	leaf, err := p.hash(ctx, tlog.StoredHashIndex(0, seq))
	if err != nil {
		return nil, err
	}
	proof, err := tlog.ProveRecord(p.head.size, seq, p.reader(ctx))
	switch {
	case err != nil:
		return nil, err
	case tlog.CheckRecord(proof, p.head.size, p.head.root, seq, leaf) == nil:
		return proof, nil
	case len(p.files) > 0:
		return nil, &ArchiveError{Reason: fmt.Sprintf("the hashes in the store and in the archive in %s do not lead to the signed checkpoint", p.folder.path)}
	}
	return nil, errTiles
}

// consistency proves that the tree extends an earlier one.
func (p *prover) consistency(ctx context.Context, earlier checkpoint) (proof tlog.TreeProof, err error) {
	if err := p.head.reaches(earlier); err != nil {
		return nil, err
	}
	if earlier.size > 0 && earlier.size < p.head.size {
		if proof, err = tlog.ProveTree(p.head.size, earlier.size, p.reader(ctx)); err != nil {
			return nil, err
		}
	}
	if len(p.files) > 0 && len(proof) > 0 {
		// This proof uses the same hashes, so a wrong archive file is not taken for a fork of the store.
		if _, err := p.inclusion(ctx, earlier.size-1); err != nil {
			return nil, err
		}
	}
	return proof, p.head.extends(earlier, proof)
}

// extends returns a *HistoryError unless the proof shows that c continues an
// earlier checkpoint.
func (c checkpoint) extends(earlier checkpoint, proof tlog.TreeProof) error {
	if err := c.reaches(earlier); err != nil {
		return err
	}
	if earlier.size > 0 && tlog.CheckTree(proof, c.size, c.root, earlier.size, earlier.root) != nil {
		return forkedFrom(earlier)
	}
	return nil
}

// reaches returns a *HistoryError if c stops short of a checkpoint kept elsewhere.
func (c checkpoint) reaches(kept checkpoint) error {
	switch {
	case c.history < kept.history:
		return broken("the ledger is from before an acceptance that a kept checkpoint records")
	case c.size < kept.size:
		return brokenAt(c.size, "the ledger is cut short: a kept checkpoint covers %d entries, and the ledger's own covers %d", kept.size, c.size)
	}
	return nil
}

func forkedFrom(kept checkpoint) error {
	return broken("the ledger has forked: its first %d entries are not those of a kept checkpoint", kept.size)
}
