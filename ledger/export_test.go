package ledger

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/text/encoding/unicode"
)

// outsider reads an export from its documented format alone.
type outsider struct {
	entries    [][]byte
	checkpoint checkpoint
	proofs     map[uint64][][]byte
	extends    [][]byte
	manifests  []string
}

func readAsOutsider(t *testing.T, export []byte) outsider {
	o := outsider{proofs: map[uint64][][]byte{}}
	for _, text := range splitLines(export) {
		var line struct {
			Seq, Entry             *uint64
			Checkpoint, Content    string
			Inclusion, Consistency [][]byte
		}
		check(t, json.Unmarshal([]byte(text), &line))
		switch {
		case line.Seq != nil:
			o.entries = append(o.entries, []byte(text))
		case line.Checkpoint != "":
			o.checkpoint = must(testKey.checkpoint(line.Checkpoint))
		case line.Entry != nil:
			o.proofs[*line.Entry] = line.Inclusion
		case line.Consistency != nil:
			o.extends = line.Consistency
		case line.Content != "":
			o.manifests = append(o.manifests, line.Content)
		}
	}
	return o
}

func TestASecondImplementationAcceptsOurRootsAndProofs(t *testing.T) {
	hasher := rfc6962.DefaultHasher
	f := sealedFixture(t, 0)
	if empty := readAsOutsider(t, f.export(ExportOptions{})).checkpoint; !bytes.Equal(empty.root[:], hasher.EmptyRoot()) {
		t.Errorf("the empty tree's root is %s", empty.root)
	}
	for _, size := range []int64{1, 2, 3, 7, 255, 256, 257, 512, 777} {
		kept := f.kept()
		before := newest(must(kept.open(testKey)))
		whole := readAsOutsider(t, f.sealAt(size).export(ExportOptions{}))
		theirs := (&compact.RangeFactory{Hash: hasher.HashChildren}).NewEmptyRange(0)
		for _, line := range whole.entries {
			check(t, theirs.Append(hasher.HashLeaf(line), nil))
		}
		root := must(theirs.GetRootHash(nil))
		if !bytes.Equal(root, whole.checkpoint.root[:]) || whole.checkpoint.size != size {
			t.Fatalf("size %d: their root is %x, ours %x", size, root, whole.checkpoint.root[:])
		}

		export := f.export(ExportOptions{Filter: Filter{Since: testStart}, Kept: kept})
		wantReport(t, verifyExport(t, export, kept), true, "agrees with 1 kept checkpoint")
		pack := readAsOutsider(t, export)
		for seq := range uint64(size) {
			check(t, proof.VerifyInclusion(hasher, seq, uint64(size), hasher.HashLeaf(pack.entries[seq]), pack.proofs[seq], root))
		}
		if before.size > 0 {
			check(t, proof.VerifyConsistency(hasher, uint64(before.size), uint64(size), pack.extends, before.root[:], root))
		}
	}
}

func TestAPackHoldsItsEntriesAndNoOthers(t *testing.T) {
	f := sealedFixture(t, 1000)
	f.fill(1010)
	for _, filter := range filters {
		want := matching(filter, 1010)
		export := f.export(ExportOptions{Filter: filter})
		pack := readAsOutsider(t, export)
		var wantManifests []string
		var unsealed int64
		for i, e := range want {
			if i >= len(pack.entries) || !bytes.Equal(pack.entries[i], Line(e.Seq, e.Encode())) {
				t.Fatalf("%+v: entry %d is not in its place", filter, e.Seq)
			}
			if len(filter.Tenants) == 0 {
				wantManifests = append(wantManifests, string(manifests[slices.Index(digests, e.Manifest)]))
			}
			unsealed += e.Seq / 1000
		}
		slices.Sort(pack.manifests)
		if len(pack.entries) != len(want) || !slices.Equal(pack.manifests, slices.Compact(wantManifests)) || bytes.Contains(export, []byte(`"hashes"`)) {
			t.Errorf("%+v: %d entries, want %d; manifests %q", filter, len(pack.entries), len(want), pack.manifests)
		}
		if r := verifyExport(t, export, Kept{}); !r.Valid || r.Pack == nil || r.Entries != int64(len(want)) || r.Unsealed != unsealed {
			t.Errorf("%+v: %+v", filter, r)
		}
	}
}

func TestAPackIsComparedWithKeptCheckpoints(t *testing.T) {
	f := sealedFixture(t, 100)
	early, fork := f.kept(), forked(newFixture(t), 100).kept()
	f.sealAt(200)
	filter := Filter{Saga: "order-3"}
	plain, linked := f.export(ExportOptions{Filter: filter}), f.export(ExportOptions{Filter: filter, Kept: early})
	wantReport(t, verifyExport(t, plain, f.kept()), true, "agrees")
	wantReport(t, verifyExport(t, plain, early), false, "gateway ledger export --checkpoint")
	wantReport(t, verifyExport(t, linked, early), true, "agrees")
	wantReport(t, verifyExport(t, linked, fork), false, "forked")
	wantReport(t, verifyExport(t, linked, f.sealAt(201).kept()), false, "cut short")
}

func TestNoPackIsSignedForADamagedLedger(t *testing.T) {
	b := sqliteBackend(t)
	entries := storedSamples(20)
	b.sealAt(20)
	// The edit would hide an entry from the filter.
	entries[6] = strings.Replace(entries[6], "order-3", "order-4", 1)
	b.restartWith(entries)
	var out bytes.Buffer
	_, err := NewReader(b.Options).Export(t.Context(), &out, ExportOptions{Filter: Filter{Saga: "order-3"}})
	wantHistoryError(t, err, "not those that were signed")
	wantReport(t, verifyExport(t, out.Bytes(), Kept{}), false, "no checkpoint")
}

func TestAnExportVerifiesAsPeopleSaveIt(t *testing.T) {
	f := sealedFixture(t, 10)
	f.fill(12)
	export := f.export(ExportOptions{})
	for name, saved := range map[string][]byte{
		"as written":      export,
		"CRLF":            bytes.ReplaceAll(export, []byte("\n"), []byte("\r\n")),
		"a BOM":           append([]byte("\ufeff"), export...),
		"UTF-16":          must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(export)),
		"no last newline": bytes.TrimSpace(export),
		"empty lines":     bytes.ReplaceAll(export, []byte("\n"), []byte("\n\n")),
	} {
		t.Run(name, func(t *testing.T) {
			wantReport(t, verifyExport(t, saved, Kept{}), true, "10 entries under a signed checkpoint. Not yet sealed, and so not verified: 2 entries")
		})
	}
	lines := splitLines(export)
	wantReport(t, verifyExport(t, joinLines(lines[:len(lines)-1]), Kept{}), true, "It lacks 1 manifest")
}

func TestAStalledExportLeavesTheWALBounded(t *testing.T) {
	const before, appends = 2000, 50000
	f := sealedFixture(t, before)
	l := f.open()
	reading, writing := io.Pipe()
	defer reading.Close()
	var exporting sync.WaitGroup
	exporting.Go(func() {
		_, err := l.Export(t.Context(), writing, ExportOptions{})
		writing.CloseWithError(err)
	})
	first := make([]byte, 1)
	_, err := reading.Read(first)
	check(t, err)

	for size := int64(before); size < before+appends; size += 500 {
		f.fill(size + 500)
	}
	check(t, l.Seal(t.Context()))
	// Only a reader that is held open keeps SQLite from starting its WAL again.
	db, err := sql.Open("sqlite", f.path)
	check(t, err)
	defer db.Close()
	_, err = db.Exec("PRAGMA wal_checkpoint(TRUNCATE)")
	check(t, err)
	if size := must(os.Stat(f.path + "-wal")).Size(); size > 0 {
		t.Errorf("%d bytes of the WAL cannot be reused", size)
	}

	rest, err := io.ReadAll(reading)
	check(t, err)
	exporting.Wait()
	wantReport(t, verifyExport(t, append(first, rest...), Kept{}), true, "Valid: 2000 entries")
}

func TestOnlyAPackByReviewerNeedsANewerVerifier(t *testing.T) {
	f := sealedFixture(t, 10)
	for heading, filter := range map[string]Filter{
		`toolgate evidence pack\n`:    {Until: sample(5).Time},
		`toolgate evidence pack v2\n`: {Until: sample(5).Time, Reviewer: "alice"},
	} {
		pack := f.export(ExportOptions{Filter: filter})
		if !strings.Contains(string(pack), `"pack":"`+heading) {
			t.Errorf("want the heading %s in %s", heading, pack)
		}
		wantReport(t, verifyExport(t, pack, Kept{}), true, "Valid")
	}
}
