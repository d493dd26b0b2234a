package ledger

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/store"
)

// shelf is a fixture with an archive.
type shelf struct {
	*fixture
	dir string
}

func newShelf(f *fixture) shelf {
	f.Store = backdating{f.Store}
	return shelf{f, filepath.Join(f.t.TempDir(), "archive")}
}

// backdating gives each entry of archiving the samples' first time, so that those after it can come due.
type backdating struct{ store.Store }

func (s backdating) Commit(change *store.Change) error {
	if len(change.Log) == 1 {
		if e := must(Decode(0, change.Log[0])); e.Event == EntriesArchived {
			e.Time = testStart
			change.Log[0] = e.Encode()
		}
	}
	return s.Store.Commit(change)
}

// upTo archives the samples numbered below n.
func (s shelf) upTo(n int64) ArchiveOptions {
	return ArchiveOptions{Dir: s.dir, Before: sample(n).Time}
}

// archive makes one file that ends at each size, and seals the entries that say so.
func (s shelf) archive(sizes ...int64) shelf {
	s.t.Helper()
	l := s.open()
	for _, size := range sizes {
		file, err := l.ArchiveNext(s.t.Context(), s.upTo(size))
		if check(s.t, err); file == nil || file.Last != size-1 {
			s.t.Fatalf("archiving up to %d made %+v", size, file)
		}
	}
	check(s.t, l.Seal(s.t.Context()))
	return s
}

// files has every file's path, hidden ones included.
func (s shelf) files() []string { return must(filepath.Glob(filepath.Join(s.dir, "*"))) }

func (s shelf) logStart() int64 { return must(s.Store.LogStart(s.t.Context())) }

func (s shelf) verifyAll() Report { return s.verify(VerifyOptions{Archive: s.dir}) }

func (s shelf) tryExport(opts ExportOptions) ([]byte, error) {
	var out bytes.Buffer
	_, err := NewReader(s.Options).Export(s.t.Context(), &out, opts)
	return out.Bytes(), err
}

func gunzip(path string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
}

// rewrite changes the lines of an archive file, and compresses them again.
func rewrite(t testing.TB, path string, change func([]string) []string) {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(joinLines(change(splitLines(gunzip(path))))))
	check(t, errors.Join(w.Close(), os.WriteFile(path, out.Bytes(), 0o600)))
}

func entryLines(export []byte) []string {
	return slices.DeleteFunc(splitLines(export), func(line string) bool { return !strings.HasPrefix(line, linePrefix) })
}

func lineOf(lines []string, seq int64) int {
	return slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, fmt.Sprintf("%s%d,", linePrefix, seq)) })
}

func TestArchivingLosesNothingWhereverFilesEnd(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 6 {
		s := newShelf(sealedFixture(t, 1+random.Int64N(700), 1500))
		before, kept := s.export(ExportOptions{}), s.kept()
		sizes := []int64{1, 256, 1024, 1499}
		for range 4 {
			sizes = append(sizes, 1+random.Int64N(1499))
		}
		slices.Sort(sizes)
		sizes = slices.Compact(sizes)
		sizes = sizes[:3+random.IntN(len(sizes)-2)]
		s.archive(sizes...).sealAt(1800)
		last := sizes[len(sizes)-1]
		if s.logStart() != last {
			t.Fatalf("the log starts at %d after archiving at %v", s.logStart(), sizes)
		}

		wantReport(t, s.verify(VerifyOptions{}), true, fmt.Sprintf("Entries 0 to %d are archived, and were not checked", last-1))
		all := s.verify(VerifyOptions{Archive: s.dir, Kept: kept})
		if wantReport(t, all, true, "Valid: 1800 entries"); all.Unchecked != 0 || strings.Contains(all.Message, "Not compared") {
			t.Fatal(all.Message)
		}
		var filed []string
		for _, path := range s.files() {
			wantReport(t, verifyExport(t, must(os.ReadFile(path)), Kept{}), true, "Valid archive file")
			wantReport(t, verifyExport(t, gunzip(path), Kept{}), true, "Valid archive file")
			filed = append(filed, entryLines(gunzip(path))...)
		}
		after := s.export(ExportOptions{Archive: s.dir})
		wantReport(t, verifyExport(t, after, kept), true, "Valid: 1800 entries")
		if !slices.Equal(filed, entryLines(before)[:last]) || !slices.Equal(entryLines(after)[:1500], entryLines(before)) {
			t.Fatalf("the entries have changed after archiving at %v", sizes)
		}
		for _, filter := range []Filter{{Call: sample(last - 1).Call}, {Call: sample(0).Call}, {Saga: "order-7"}, {Tenants: []string{`quo"te`}}, {Since: sample(last / 2).Time}} {
			pack := s.export(ExportOptions{Filter: filter, Archive: s.dir, Kept: Kept{kept.notes[:1]}})
			wantReport(t, verifyExport(t, pack, Kept{kept.notes[:1]}), true, "Valid evidence pack")
			want := slices.DeleteFunc(entryLines(after), func(line string) bool { return !filter.matcher().matches([]byte(line)) })
			if len(want) == 0 || !slices.Equal(entryLines(pack), want) {
				t.Fatalf("a pack of %+v has %d entries, want %d", filter, len(entryLines(pack)), len(want))
			}
		}
	}
}

func TestAChangedArchiveIsAFinding(t *testing.T) {
	other := newShelf(newFixture(t))
	other.Signer = NewSigner([32]byte{2})
	other.sealAt(700)
	foreign := other.archive(300).files()[0]
	edit := func(change func([]string) []string) func(*testing.T, []string) {
		return func(t *testing.T, files []string) { rewrite(t, files[1], change) }
	}
	replace := func(prefix, old, with string) func(*testing.T, []string) {
		return edit(func(lines []string) []string {
			i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, prefix) })
			lines[i] = strings.Replace(lines[i], old, with, 1)
			return lines
		})
	}
	copyTo := func(t *testing.T, from, to string) { check(t, os.WriteFile(to, must(os.ReadFile(from)), 0o600)) }
	s := newShelf(sealedFixture(t, 1000)).archive(300, 600, 900)
	for name, c := range map[string]struct {
		change func(t *testing.T, files []string)
		words  string
		// alone says that the file fails by itself too.
		alone bool
	}{
		"an entry edited":    {replace(`{"seq":400,`, "charge", "refund"), "entry 400 is not the one", true},
		"the index edited":   {replace(`{"names"`, `":"`, `":"AAAAAAAA`), "index", true},
		"the range edited":   {replace(filePrefix, "600", "599"), "does not match its signature", true},
		"a manifest edited":  {replace(`{"manifest"`, "first", "third"), "manifest", true},
		"a manifest removed": {edit(func(l []string) []string { return l[:len(l)-1] }), "cut short", true},
		"a line added":       {edit(func(l []string) []string { return append(l, l[lineOf(l, 599)]) }), "after its end", true},
		"an entry removed":   {edit(func(l []string) []string { return slices.Delete(l, lineOf(l, 400), lineOf(l, 401)) }), "entry 400 was removed", true},
		"entries swapped": {edit(func(l []string) []string {
			slices.Reverse(l[lineOf(l, 400):lineOf(l, 402)])
			return l
		}), "entry 400 was removed, moved", true},
		"truncated": {func(t *testing.T, f []string) { check(t, os.Truncate(f[1], must(os.Stat(f[1])).Size()-3)) }, "cut short", true},
		"emptied":   {func(t *testing.T, f []string) { check(t, os.Truncate(f[1], 0)) }, "cut short", true},
		"bytes appended": {func(t *testing.T, f []string) {
			check(t, os.WriteFile(f[1], append(must(os.ReadFile(f[1])), "x"...), 0o600))
		}, "damaged", true},
		"missing":           {func(t *testing.T, f []string) { check(t, os.Remove(f[1])) }, "lacks the file with entries 300 to 599", false},
		"the newest gone":   {func(t *testing.T, f []string) { check(t, os.Remove(f[2])) }, "lacks the file with entries 600 to 899", false},
		"the folder gone":   {func(t *testing.T, f []string) { check(t, os.RemoveAll(filepath.Dir(f[0]))) }, "lacks the file with entries 0 to 299", false},
		"renamed":           {func(t *testing.T, f []string) { check(t, os.Rename(f[1], f[1]+".old")) }, "removed or renamed", false},
		"a misnamed copy":   {func(t *testing.T, f []string) { copyTo(t, f[1], f[1]+".gz") }, "not the name of one of its files", false},
		"one over another":  {func(t *testing.T, f []string) { copyTo(t, f[2], f[1]) }, "another was put in its place", false},
		"replaced by other": {func(t *testing.T, f []string) { copyTo(t, foreign, f[1]) }, "signed by another key", true},
		"two swapped": {func(t *testing.T, f []string) {
			check(t, errors.Join(os.Rename(f[1], f[1]+".old"), os.Rename(f[2], f[1]), os.Rename(f[1]+".old", f[2])))
		}, "another was put in its place", false},
		"a foreign one added": {func(t *testing.T, f []string) {
			copyTo(t, foreign, filepath.Join(filepath.Dir(f[0]), nameFor(0, 900, 950, [32]byte{}).String()))
		}, "signed by another key", false},
	} {
		t.Run(name, func(t *testing.T) {
			changed := shelf{s.fixture, t.TempDir()}
			check(t, os.CopyFS(changed.dir, os.DirFS(s.dir)))
			files := changed.files()
			c.change(t, files)
			l := s.open()
			wantReport(t, must(l.Verify(t.Context(), VerifyOptions{Archive: changed.dir})), false, c.words)
			check(t, l.Err())
			if c.alone {
				wantReport(t, verifyExport(t, must(os.ReadFile(files[1])), Kept{}), false, "NOT VALID")
				_, err := changed.tryExport(ExportOptions{Archive: changed.dir, Filter: Filter{Call: sample(400).Call}})
				if _, ok := errors.AsType[*ArchiveError](err); !ok {
					t.Fatalf("a pack from that file: %v", err)
				}
			}
		})
	}
}

func TestDeletingOldEntriesIsNotArchiving(t *testing.T) {
	for name, c := range map[string]struct {
		tamper func(s shelf, earlier []byte)
		words  string
	}{
		"more entries trimmed":   {func(s shelf, _ []byte) { s.commit(store.Change{TrimLog: 700}) }, "entry 600"},
		"the record removed":     {func(s shelf, _ []byte) { s.commit(store.Change{Deletes: []store.Key{archivedKey}}) }, "rewritten"},
		"an earlier record":      {func(s shelf, earlier []byte) { s.put(archivedKey, earlier) }, "rewritten"},
		"the record edited":      {func(s shelf, _ []byte) { s.flip(archivedKey, 60) }, "record of archived entries does not match"},
		"the checkpoint removed": {func(s shelf, _ []byte) { s.commit(store.Change{Deletes: []store.Key{headKey}}) }, "checkpoint was removed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShelf(sealedFixture(t, 1000)).archive(300)
			earlier := s.record(archivedKey)
			c.tamper(s.archive(600), earlier)
			wantReport(t, s.verify(VerifyOptions{}), false, c.words)
			if _, err := Open(t.Context(), s.Options); err == nil {
				t.Error("a gateway would start")
			}
			must(Accept(t.Context(), s.Options, "olga", nil))
			wantReport(t, s.verify(VerifyOptions{}), true, "HISTORY WAS CHANGED")
			wantReport(t, s.archive(900).verifyAll(), true, "HISTORY WAS CHANGED")
		})
	}
}

// editing shows one entry changed.
type editing struct {
	store.Store
	seq int64
}

func (s *editing) ReadLog(ctx context.Context, from int64, limit int) ([][]byte, error) {
	entries, err := s.Store.ReadLog(ctx, from, limit)
	if i := s.seq - from; i >= 0 && i < int64(len(entries)) {
		entries[i] = bytes.Replace(entries[i], []byte("charge"), []byte("refund"), 1)
	}
	return entries, err
}

func TestDamagedHistoryIsNotArchived(t *testing.T) {
	s := newShelf(sealedFixture(t, 1000))
	edited := &editing{s.Store, -1}
	s.Store = edited
	l := s.open()
	edited.seq = 100
	_, err := l.ArchiveNext(t.Context(), s.upTo(500))
	if wantHistoryError(t, err, "were not archived"); s.logStart() != 0 || len(s.files()) > 0 {
		t.Fatalf("the log starts at %d, and the archive has %v", s.logStart(), s.files())
	}
}

// dying fails, from some use of the store on, as a process does that is killed there.
type dying struct {
	store.Store
	left int
}

var errKilled = errors.New("killed")

func (s *dying) alive() bool {
	s.left--
	return s.left >= 0
}

func (s *dying) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if !s.alive() {
		return nil, errKilled
	}
	return s.Store.Get(ctx, keys...)
}

func (s *dying) ReadLog(ctx context.Context, from int64, limit int) ([][]byte, error) {
	if !s.alive() {
		return nil, errKilled
	}
	return s.Store.ReadLog(ctx, from, limit)
}

// Commit may die before the change, or after it.
func (s *dying) Commit(change *store.Change) error {
	if !s.alive() {
		return errKilled
	}
	if err := s.Store.Commit(change); s.alive() {
		return err
	}
	return errKilled
}

func TestArchivingCanBeKilledAtAnyPoint(t *testing.T) {
	for steps, killed := 0, true; killed; steps++ {
		s := newShelf(sealedFixture(t, 400))
		opts, mortal := s.Options, &dying{s.Store, 1 << 30}
		opts.Store = mortal
		l := must(Open(t.Context(), opts))
		mortal.left = steps
		_, err := l.ArchiveNext(t.Context(), s.upTo(300))
		if killed = err != nil; killed && !errors.Is(err, errKilled) {
			t.Fatal(err)
		}
		wantReport(t, s.verifyAll(), true, "Valid")

		// A real kill also leaves the file that was being written.
		check(t, os.MkdirAll(s.dir, 0o700))
		check(t, os.WriteFile(filepath.Join(s.dir, "."+nameFor(0, 0, 300, [32]byte{}).String()+unfinishedMark+"X"), []byte("half"), 0o600))
		wantReport(t, s.verifyAll(), true, "Valid")
		for l := s.open(); must(l.ArchiveNext(t.Context(), s.upTo(350))) != nil; {
		}
		var filed []string
		for _, path := range s.files() {
			filed = append(filed, entryLines(gunzip(path))...)
		}
		if wantReport(t, s.verifyAll(), true, "Entries 0 to 349 were read"); len(filed) != 350 || s.logStart() != 350 {
			t.Fatalf("after a kill at step %d, %v hold %d entries, and the log starts at %d", steps, s.files(), len(filed), s.logStart())
		}
	}
}

// overtaking runs something before one read of the store.
type overtaking struct {
	store.Store
	left int
	run  func()
}

func (s *overtaking) step() {
	if s.left--; s.left == -1 {
		s.run()
	}
}

func (s *overtaking) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	s.step()
	return s.Store.Get(ctx, keys...)
}

func (s *overtaking) ReadLog(ctx context.Context, from int64, limit int) ([][]byte, error) {
	s.step()
	return s.Store.ReadLog(ctx, from, limit)
}

func TestNoReaderTakesArchivingForDamage(t *testing.T) {
	for name, read := range map[string]func(*testing.T, shelf){
		"verify":     func(t *testing.T, s shelf) { wantReport(t, s.verify(VerifyOptions{}), true, "Valid") },
		"verify all": func(t *testing.T, s shelf) { wantReport(t, s.verifyAll(), true, "Valid: 60") },
		"export": func(t *testing.T, s shelf) {
			wantReport(t, verifyExport(t, s.export(ExportOptions{Archive: s.dir}), Kept{}), true, "Valid: 60")
		},
		"pack": func(t *testing.T, s shelf) {
			wantReport(t, verifyExport(t, s.export(ExportOptions{Archive: s.dir, Filter: Filter{Saga: "order-7"}}), Kept{}), true, "pack: 8 entries")
		},
		"search": func(t *testing.T, s shelf) {
			page := must(NewReader(s.Options).Entries(t.Context(), Query{Limit: 1000}))
			if page.Entries[0].Seq != page.Archived.Entries || slices.ContainsFunc(page.Entries, func(e Entry) bool { return e.Event == Unreadable }) {
				t.Fatalf("the page starts at %d, with %+v", page.Entries[0].Seq, page.Archived)
			}
		},
		"start, seal and archive": func(t *testing.T, s shelf) {
			l := s.open()
			s.fill(620)
			check(t, l.Seal(t.Context()))
			must(l.ArchiveNext(t.Context(), s.upTo(300)))
			wantReport(t, s.verifyAll(), true, "Valid")
		},
	} {
		t.Run(name, func(t *testing.T) {
			for steps, overtaken := 0, true; overtaken; steps++ {
				s := newShelf(sealedFixture(t, 600)).archive(100)
				reader := *s.fixture
				overtaken = false
				reader.Store = &overtaking{s.Store, steps, func() {
					overtaken = true
					for l := s.open(); must(l.ArchiveNext(t.Context(), s.upTo(590))) != nil; {
					}
				}}
				read(t, shelf{&reader, s.dir})
			}
		})
	}
}

func TestArchivingInsistsOnItsFolder(t *testing.T) {
	s := newShelf(sealedFixture(t, 1000))
	l, opts := s.open(), s.upTo(300)
	opts.Dir = filepath.Join(s.dir, "unmounted", "ledger")
	if _, err := l.ArchiveNext(t.Context(), opts); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("with no parent folder: %v", err)
	}
	s.archive(300)

	mountPoint := shelf{s.fixture, t.TempDir()}
	opts = mountPoint.upTo(600)
	if _, err := l.ArchiveNext(t.Context(), opts); !errors.Is(err, ErrOtherFolder) || l.Err() != nil || s.logStart() != 300 || len(mountPoint.files()) > 0 {
		t.Fatalf("with an empty folder: %v; the log starts at %d", err, s.logStart())
	}
	opts.NewFolder = true
	must(l.ArchiveNext(t.Context(), opts))
	mountPoint.archive(700)
	check(t, os.CopyFS(s.dir, os.DirFS(mountPoint.dir)))
	wantReport(t, s.verifyAll(), true, "Entries 0 to 699 were read from 3 archive files")
}

func TestFilesAreFewAndAnIdleLedgerRests(t *testing.T) {
	s := newShelf(sealedFixture(t, 1000))
	l, opts := s.open(), s.upTo(100)
	opts.Gather = 200 * time.Second
	if file := must(l.ArchiveNext(t.Context(), opts)); file != nil {
		t.Fatalf("%+v was written before enough had gathered", file)
	}
	opts.Before = sample(201).Time
	if file := must(l.ArchiveNext(t.Context(), opts)); file == nil || file.Last != 200 {
		t.Fatalf("got %+v, want the entries up to 200", file)
	}
	for range 5 {
		must(l.ArchiveNext(t.Context(), ArchiveOptions{Dir: s.dir, Before: time.Now().Add(time.Minute)}))
	}
	if len(s.files()) != 2 {
		t.Fatalf("the archive has %v", s.files())
	}
}

func TestAFullFileIsWrittenWithoutWaiting(t *testing.T) {
	s := newShelf(sealedFixture(t, maxFileEntries+100))
	l, opts := s.open(), s.upTo(maxFileEntries+50)
	opts.Gather = 1000 * time.Hour
	if first, second := must(l.ArchiveNext(t.Context(), opts)), must(l.ArchiveNext(t.Context(), opts)); first == nil || first.Last != maxFileEntries-1 || second != nil {
		t.Fatalf("the files are %+v and %+v", first, second)
	}
	// The store now has none of the first file's tiles, and a pack needs no more of it than its root.
	wantReport(t, verifyExport(t, s.export(ExportOptions{Filter: Filter{Call: sample(maxFileEntries).Call}}), Kept{}), true, "pack: 2 entries")
}

func TestAnEntryFromAWrongClockKeepsNoOtherInTheStore(t *testing.T) {
	s := newShelf(newFixture(t))
	early := Entry{Time: time.Now().AddDate(10, 0, 0), Event: Started}
	s.commit(store.Change{Log: [][]byte{early.Encode()}})
	s.sealAt(100)
	s.archive(50)
}

func TestOnlyAGatewayKnownToHaveTheNewestPolicyArchives(t *testing.T) {
	for name, c := range map[string]struct {
		newer    bool
		err      error
		archives bool
	}{"newest": {archives: true}, "superseded": {newer: true}, "not known": {err: store.ErrUnavailable}} {
		t.Run(name, func(t *testing.T) {
			s := newShelf(sealedFixture(t, 100))
			l, looks := s.open(), 0
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			settings := func() *config.Archive { return &config.Archive{Dir: s.dir, After: time.Nanosecond} }
			l.KeepArchiving(ctx, settings, func(context.Context) (bool, error) {
				if looks++; looks == 2 {
					stop()
					return true, nil
				}
				return c.newer, c.err
			})
			if archived, failure := s.logStart() > 0, l.ArchiveFailure(); archived != c.archives || (failure != nil) != (c.err != nil) {
				t.Errorf("archived: %v, with the failure %v", archived, failure)
			}
		})
	}
}

func TestAGatewayWhoseCheckpointIsArchivedStarts(t *testing.T) {
	s := newShelf(sealedFixture(t, 100))
	fork := newFixture(t)
	fork.commit(store.Change{Log: [][]byte{(&Entry{Event: Started}).Encode()}})
	sleeper, forked := s.Options, fork.sealAt(100).Options
	forked.Store = s.Store
	running := s.open()
	s.Config.Checkpoints += "-2"
	s.sealAt(1000)
	s.archive(300, 900)

	var log bytes.Buffer
	sleeper.Log = zerolog.New(&log)
	for dir, warns := range map[string]bool{s.dir: false, t.TempDir(): true} {
		log.Reset()
		sleeper.Config.Archive = &config.Archive{Dir: dir}
		if must(Open(t.Context(), sleeper)); strings.Contains(log.String(), "was not compared") != warns {
			t.Errorf("with the archive in %s, it logged %q", dir, &log)
		}
	}
	check(t, running.Seal(t.Context()))

	forked.Config.Archive = &config.Archive{Dir: s.dir}
	_, err := Open(t.Context(), forked)
	wantHistoryError(t, err, "forked")
	wantReport(t, s.verify(VerifyOptions{Kept: fork.kept()}), true, "Not compared, for lack of the entries: 1 kept checkpoint")
	wantReport(t, s.verify(VerifyOptions{Kept: fork.kept(), Archive: s.dir}), false, "forked")
	wantReport(t, verifyExport(t, must(os.ReadFile(s.files()[0])), fork.kept()), false, "forked")
}

func TestAnOlderBackupBesideANewerArchive(t *testing.T) {
	s, backup := newShelf(newFixture(t)), newFixture(t)
	s.sealAt(500)
	s.archive(200)
	var copied store.Change
	for key, err := range s.Store.Keys(t.Context()) {
		check(t, err)
		copied.Puts = append(copied.Puts, store.Put{Key: key, Value: s.record(key)})
	}
	copied.TrimLog, copied.Log = 200, must(s.Store.ReadLog(t.Context(), 200, 1000))
	backup.commit(copied)
	s.sealAt(1000)
	s.archive(400, 900)

	restored := shelf{backup, s.dir}
	wantReport(t, restored.verifyAll(), false, "restored from an older copy")
	restored.Config = s.Config
	_, err := Open(t.Context(), restored.Options)
	wantHistoryError(t, err, "cut short")
	must(Accept(t.Context(), restored.Options, "olga", nil))
	restored.sealAt(1000)
	report := restored.archive(400).verifyAll()
	wantReport(t, report, true, "2 files from before an acceptance")
	if len(report.Accepted) != 1 || len(s.files()) != 4 {
		t.Fatalf("%s; the archive has %v", report.Message, s.files())
	}
	wantReport(t, verifyExport(t, restored.export(ExportOptions{Archive: s.dir, Filter: Filter{Saga: "order-7"}}), Kept{}), true, "Valid evidence pack")
}

func TestWithoutTheArchiveOnlyWhatNeedsItIsRefused(t *testing.T) {
	s := newShelf(sealedFixture(t, 1000)).archive(100)
	for filter, refused := range map[*Filter]bool{
		{}: true, {Call: sample(99).Call}: true, {Saga: "order-7"}: true, {Since: sample(99).Time}: true, {Agent: "support-bot"}: true,
		{Call: sample(100).Call}: false, {Saga: "order-90"}: false, {Saga: "order-7", Since: sample(100).Time}: false,
	} {
		out, err := s.tryExport(ExportOptions{Filter: *filter})
		if _, needs := errors.AsType[*NeedsArchiveError](err); needs != refused || refused && len(out) > 0 {
			t.Fatalf("exporting %+v: %v, after %d bytes", *filter, err, len(out))
		}
		if !refused {
			wantReport(t, verifyExport(t, out, Kept{}), true, "Valid evidence pack")
		}
		for _, newestFirst := range []bool{false, true} {
			page := must(NewReader(s.Options).Entries(t.Context(), Query{Filter: *filter, NewestFirst: newestFirst, Limit: 1000}))
			if (page.Archived == Archived{100, sample(99).Time}) != refused || page.Next != "" || slices.ContainsFunc(page.Entries, func(e Entry) bool { return e.Seq < 100 }) {
				t.Fatalf("searching %+v gave %+v, and the cursor %q", *filter, page.Archived, page.Next)
			}
		}
	}
}

func TestTheStoreStopsGrowing(t *testing.T) {
	s := newShelf(sealedFixture(t))
	l := s.open()
	// Each round ends 100 entries into a tile, and there are more files than extents.
	const round = 4 * tileWidth
	var records, sizes []int
	for i := int64(1); i <= 2*maxExtents+8; i++ {
		s.fill(i*round + 100)
		must(l.ArchiveNext(t.Context(), s.upTo(i*round-50)))
		if i%maxExtents == 4 && i > maxExtents {
			n, size := 0, 0
			for key, err := range s.Store.Keys(t.Context()) {
				check(t, err)
				n, size = n+1, size+len(s.record(key))
			}
			records, sizes = append(records, n), append(sizes, size)
		}
		if held := must(s.Store.LogSize(t.Context())) - s.logStart(); held > 151 {
			t.Fatalf("the log holds %d entries", held)
		}
	}
	// The 65,536 entries between the two counts would have left 512 records, and 2 MB.
	if records[1] != records[0] || sizes[1] > sizes[0]+1024 {
		t.Fatalf("the store's records went from %d to %d, and their bytes from %d to %d", records[0], records[1], sizes[0], sizes[1])
	}
	check(t, l.Seal(t.Context()))
	wantReport(t, s.verifyAll(), true, "136 archive files")

	// A pack of one call needs its own file, the others of its extent, and one for each level of the tree above it.
	opened, opts := 0, ExportOptions{Archive: s.dir, Filter: Filter{Call: sample(20 * round).Call}}
	for _, path := range s.files() {
		check(t, os.Rename(path, path+".away"))
		if _, err := s.tryExport(opts); err != nil {
			opened++
			check(t, os.Rename(path+".away", path))
		}
	}
	if wantReport(t, verifyExport(t, s.export(opts), Kept{}), true, "pack: 2 entries"); opened > 12 {
		t.Fatalf("a pack of one call needs %d files", opened)
	}
}

func TestAPackReadsOnlyTheBlocksThatMayMatch(t *testing.T) {
	const blocks = 80
	f := sealedFixture(t, blocks*tileWidth+10)
	counted := &counting{Store: f.Store}
	f.Store = counted
	read := func() int {
		counted.entries = 0
		wantReport(t, verifyExport(t, f.export(ExportOptions{Filter: Filter{Call: sample(3 * tileWidth).Call}}), Kept{}), true, "pack: 2 entries")
		return counted.entries
	}
	// Its block, the unfinished one, and its two entries again.
	if n := read(); n != tileWidth+10+2 {
		t.Errorf("a pack of one call read %d entries", n)
	}

	// No summary can hide the call: not one that is edited, nor that of another block.
	sound := f.record(summaryKey(0, 3))
	f.put(summaryKey(0, 3), slices.Concat(sound[:16], make([]byte, bloomBytes), sound[summarySize:]))
	read()
	f.put(summaryKey(0, 3), f.record(summaryKey(0, 4)))
	_, err := NewReader(f.Options).Export(t.Context(), io.Discard, ExportOptions{Filter: Filter{Call: sample(3 * tileWidth).Call}})
	wantHistoryError(t, err, "not those that were signed")
	f.put(summaryKey(0, 3), sound)

	// Store format 1 has summaries that nothing vouches for.
	f.put(summaryKey(0, 9), f.record(summaryKey(0, 9))[:summarySize])
	if n := read(); n != 2*tileWidth+10+2 {
		t.Errorf("with a summary of format 1, it read %d entries", n)
	}
	wantReport(t, f.verify(VerifyOptions{}), true, "Valid")
}

// This follows docs/ledger-format.md with the standard library alone, but for the note's signature.
func TestAnArchiveFileIsAsDocumented(t *testing.T) {
	path := newShelf(sealedFixture(t, 700)).archive(77, 600).files()[1]
	lines := splitLines(gunzip(path))
	member := func(name string) (text string) {
		var line map[string]string
		check(t, json.Unmarshal([]byte(lines[0]), &line))
		lines = lines[1:]
		return line[name]
	}
	var statement struct {
		History, From, To int
		Left              [][]byte
		Root, Names       []byte
		Manifests         []string
	}
	heading, text, _ := strings.Cut(must(testKey.open(member("archive"))), "\n")
	check(t, json.Unmarshal([]byte(text), &statement))
	name := fmt.Sprintf("ledger-%012d-%012d-%d-%x.jsonl.gz", statement.From, statement.To-1, statement.History, statement.Root[:4])
	if heading != "toolgate ledger archive" || filepath.Base(path) != name {
		t.Fatalf("%s starts %q, and should be called %s", path, heading, name)
	}
	sum := func(parts ...[]byte) []byte { return new(sha256.Sum256(slices.Concat(parts...)))[:] }
	names := must(base64.StdEncoding.DecodeString(member("names")))
	if !bytes.Equal(sum(names), statement.Names) || !bytes.Contains(names, sum([]byte("order-50"))[:6]) {
		t.Error("the index is not as documented")
	}
	var hashes []byte
	for len(hashes) < 32*(statement.To-statement.From) {
		hashes = append(hashes, must(base64.StdEncoding.DecodeString(member("hashes")))...)
	}
	stack := statement.Left
	join := func() { stack = append(stack[:len(stack)-2], sum([]byte{1}, stack[len(stack)-2], stack[len(stack)-1])) }
	for seq := statement.From; seq < statement.To; seq, lines, hashes = seq+1, lines[1:], hashes[32:] {
		if stack = append(stack, sum([]byte{0}, []byte(lines[0]))); !bytes.Equal(stack[len(stack)-1], hashes[:32]) {
			t.Fatalf("entry %d does not have its hash", seq)
		}
		for n := seq; n%2 == 1; n /= 2 {
			join()
		}
	}
	for len(stack) > 1 {
		join()
	}
	for _, digest := range statement.Manifests {
		if fmt.Sprintf("%x", sum([]byte(member("content")))) != digest {
			t.Errorf("the manifest %s is not as documented", digest)
		}
	}
	if !bytes.Equal(stack[0], statement.Root) || len(statement.Manifests) != 2 || len(lines) > 0 {
		t.Fatalf("the root is %x, want %x; %d lines are left", stack[0], statement.Root, len(lines))
	}
}

// With the checkpoints file lost too, a restored store goes on in the same history, so the folder has two files for some entries.
func TestFilesOfALostForkAreNeverReadAsTheLedgers(t *testing.T) {
	lost := newShelf(sealedFixture(t, 1000)).archive(100, 500)
	s := shelf{newShelf(newFixture(t)).fixture, t.TempDir()}
	s.fill(200)
	s.commit(store.Change{Log: [][]byte{(&Entry{Time: testStart, Event: Started}).Encode()}})
	s.sealAt(1000)
	own := s.archive(100, 600, 900).files()[1]
	want, stray := s.export(ExportOptions{Archive: s.dir}), filepath.Base(lost.files()[1])
	check(t, os.Rename(lost.files()[1], filepath.Join(s.dir, stray)))

	if !bytes.Equal(s.export(ExportOptions{Archive: s.dir}), want) {
		t.Error("the whole export has changed")
	}
	wantReport(t, verifyExport(t, s.export(ExportOptions{Archive: s.dir, Filter: Filter{Call: sample(300).Call}}), Kept{}), true, "pack: 2 entries")
	wantReport(t, s.verifyAll(), false, stray+" holds entries that this ledger signed and the store does not have")

	check(t, os.Remove(own))
	if out, err := s.tryExport(ExportOptions{Archive: s.dir}); err == nil || !strings.Contains(err.Error(), "lacks the file") || bytes.Contains(out, []byte(`{"seq":300,`)) {
		t.Errorf("without the ledger's own file: %v", err)
	}
}

func TestAForkAmongArchivedEntriesCanBeAccepted(t *testing.T) {
	s := newShelf(sealedFixture(t, 1000)).archive(300, 900)
	fork := newFixture(t)
	fork.commit(store.Change{Log: [][]byte{(&Entry{Event: Started}).Encode()}})
	forked := fork.sealAt(100).Options
	forked.Store, forked.Config.Archive = s.Store, &config.Archive{Dir: s.dir}
	_, err := Open(t.Context(), forked)
	wantHistoryError(t, err, "forked")

	entry, err := Accept(t.Context(), forked, "olga", nil)
	if check(t, err); !strings.Contains(entry.Note, "forked") {
		t.Errorf("the acceptance says %q", entry.Note)
	}
	must(Open(t.Context(), forked))
	if _, err := Accept(t.Context(), forked, "olga", nil); !errors.Is(err, ErrIntact) {
		t.Errorf("accepting again: %v", err)
	}
}

func TestAPackSaysWhenOnlyTheKeptCheckpointNeedsTheArchive(t *testing.T) {
	s := newShelf(sealedFixture(t, 100))
	old := s.kept()
	s.sealAt(1000)
	_, err := s.archive(900).tryExport(ExportOptions{Filter: Filter{Call: sample(950).Call}, Kept: old})
	if !errors.Is(err, ErrKeptIsArchived) {
		t.Fatal(err)
	}
}

func TestAnAbandonedRunDoesNotArchiveWhatALaterOneWouldKeep(t *testing.T) {
	s := newShelf(sealedFixture(t, 5000))
	l, mistaken := s.open(), s.upTo(5000)
	mistaken.Dir = s.Config.Checkpoints // a file, so the run fails once it has made its plan
	if _, err := l.ArchiveNext(t.Context(), mistaken); err == nil || s.record(planKey) == nil {
		t.Fatalf("the run left no plan: %v", err)
	}
	if file := must(l.ArchiveNext(t.Context(), s.upTo(0))); file != nil {
		t.Fatalf("%+v was written, and nothing is due", file)
	}
	wantReport(t, s.archive(100).verifyAll(), true, "Entries 0 to 99 were read from 1 archive file")
}
