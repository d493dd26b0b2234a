package ledger

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"toolgate/internal/store"
)

// Filter selects the entries that match every field that is set.
type Filter struct {
	Call  string `json:"call,omitempty"`
	Saga  string `json:"saga,omitempty"`
	Agent string `json:"agent,omitempty"`
	Event Event  `json:"event,omitempty"`
	// Reviewer is compared whole, like the names above.
	Reviewer string `json:"reviewer,omitempty"`
	// Tenants, unless empty, leaves out other tenants' entries and those with none.
	Tenants []string `json:"tenants,omitempty"`
	// An entry matches if Since <= its time < Until.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// matcher is a Filter made ready for lines and summaries.
type matcher struct {
	terms        []term
	since, until time.Time
}

// term matches a line whose member has any of the values.
type term struct {
	member     string
	values     [][]byte
	summarized bool
}

func (f Filter) matcher() matcher {
	m := matcher{since: f.Since, until: f.Until}
	for _, t := range []struct {
		member, value string
		summarized    bool
	}{
		{callMember, f.Call, true}, {sagaMember, f.Saga, true},
		{agentMember, f.Agent, false}, {eventMember, string(f.Event), false}, {reviewerMember, f.Reviewer, false},
	} {
		if t.value != "" {
			m.terms = append(m.terms, term{t.member, [][]byte{written(t.value)}, t.summarized})
		}
	}
	if len(f.Tenants) > 0 {
		tenants := term{member: tenantMember, summarized: true}
		for _, tenant := range f.Tenants {
			tenants.values = append(tenants.values, written(tenant))
		}
		m.terms = append(m.terms, tenants)
	}
	return m
}

func (m matcher) timed() bool { return !m.since.IsZero() || !m.until.IsZero() }

func (m matcher) selective() bool { return len(m.terms) > 0 || m.timed() }

func (m matcher) overlaps(first, last time.Time) bool {
	return !last.Before(m.since) && (m.until.IsZero() || first.Before(m.until))
}

func (m matcher) matches(line []byte) bool {
	for _, t := range m.terms {
		value := member(line, t.member)
		if value == nil || !slices.ContainsFunc(t.values, func(want []byte) bool { return bytes.Equal(want, value) }) {
			return false
		}
	}
	if !m.timed() {
		return true
	}
	at := lineTime(line)
	return m.overlaps(at, at)
}

// mayMatch reports whether a block with this stored summary has to be read.
func (m matcher) mayMatch(stored []byte) bool {
	s, ok := decodeSummary(stored)
	return !ok || m.overlaps(time.Unix(s.first, 0), time.Unix(s.last+1, 0)) && m.mayBeAmong(func(_ string, value []byte) bool { return s.mayContain(value) })
}

// mayBeAmong reports whether any of some entries could match, given a test of which calls, sagas and tenants they may have.
func (m matcher) mayBeAmong(mayHave func(member string, value []byte) bool) bool {
	for _, t := range m.terms {
		if t.summarized && !slices.ContainsFunc(t.values, func(value []byte) bool { return mayHave(t.member, value) }) {
			return false
		}
	}
	return true
}

// Query asks for a page of entries.
type Query struct {
	Filter
	NewestFirst bool
	// Cursor is the Next of the page before; empty for the first.
	Cursor string
	// Limit is 100 if it is not positive, and at most 1000.
	Limit int
}

// Page is one page of entries, as the store has them: reading does not verify.
type Page struct {
	Entries []Entry
	// Next continues the search, and is empty at its end. The work for one page
	// is bounded, so a page may be short or empty and still have a Next.
	Next string
	// Sealed is how many entries the newest checkpoint covers, of Total.
	Sealed, Total int64
	// Archived is zero unless entries that might match have left the store. No page has those.
	Archived Archived
}

// Unreadable stands in a Page for an entry that cannot be decoded.
const Unreadable Event = "ledger.unreadable"

// ErrCursor means that Query.Cursor did not come from a Page.
var ErrCursor = errors.New("the cursor is not one that the ledger gave out")

const (
	defaultPage, maxPage = 100, 1000
	// One page reads at most this many blocks of entries, and this many summaries.
	pageBlocks    = 128
	pageSummaries = 8192
	summaryBatch  = 256
)

// Entries returns a page of the entries that match.
func (r *Reader) Entries(ctx context.Context, q Query) (page Page, err error) {
	err = besideArchivers(func() error {
		page, err = r.page(ctx, q)
		return err
	})
	return page, err
}

func (r *Reader) page(ctx context.Context, q Query) (Page, error) {
	done, err := r.archivedIfSound(ctx)
	if err != nil {
		return Page{}, err
	}
	now, err := r.snapshot(ctx)
	if err != nil {
		return Page{}, err
	}
	// Without a sound checkpoint, the entries are shown as unsealed.
	head, _ := now.head(&r.signer.key)
	s := search{Reader: r, matcher: q.matcher(), head: head, first: done.size(), step: 1, limit: min(q.Limit, maxPage)}
	s.page = Page{Sealed: head.size, Total: now.size}
	if len(done.extentsFor(s.matcher)) > 0 {
		s.page.Archived = done.public()
	}
	if q.Limit <= 0 {
		s.limit = defaultPage
	}
	if q.NewestFirst {
		s.next, s.step = now.size-1, -1
	}
	if q.Cursor != "" {
		if s.next, err = strconv.ParseInt(q.Cursor, 10, 64); err != nil || s.next < 0 {
			return Page{}, ErrCursor
		}
	}
	if !q.NewestFirst {
		s.next = max(s.next, s.first)
	}
	if err := s.run(ctx); err != nil {
		return Page{}, err
	}
	if s.more() {
		s.page.Next = strconv.FormatInt(s.next, 10)
	}
	return s.page, nil
}

// search walks the log a block at a time, in either direction.
type search struct {
	*Reader
	matcher
	head checkpoint
	// first is the oldest entry that is not archived.
	first      int64
	next, step int64
	limit      int
	page       Page
	// ahead has the summaries of the next blocks, in the order of the walk.
	ahead []store.Record
}

func (s *search) more() bool { return s.next >= s.first && s.next < s.page.Total }

func (s *search) wanting() bool { return s.more() && len(s.page.Entries) < s.limit }

func (s *search) run(ctx context.Context) error {
	for read, seen := 0, 0; s.wanting() && read < pageBlocks && seen < pageSummaries; seen++ {
		block := s.next / tileWidth
		from, to := s.next, min((block+1)*tileWidth, s.page.Total)
		if s.step < 0 {
			from, to = max(block*tileWidth, s.first), s.next+1
		}
		promising, err := s.promising(ctx, block)
		if err != nil {
			return err
		}
		if !promising {
			s.next += s.step * (to - from)
			continue
		}
		read++
		if err := s.read(ctx, from, to); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) promising(ctx context.Context, block int64) (_ bool, err error) {
	if !s.selective() {
		return true, nil
	}
	if len(s.ahead) == 0 {
		if s.ahead, err = s.summaries(ctx, s.head.history, block, s.step, s.page.Total); err != nil {
			return false, err
		}
	}
	stored := s.ahead[0].Value
	s.ahead = s.ahead[1:]
	return s.mayMatch(stored), nil
}

func (s *search) read(ctx context.Context, from, to int64) error {
	matches := map[int64][]byte{}
	err := s.lines(ctx, from, to, func(seq int64, line []byte) error {
		if s.matches(line) {
			matches[seq] = bytes.Clone(line)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for ; s.next >= from && s.next < to && s.wanting(); s.next += s.step {
		if line, ok := matches[s.next]; ok {
			entry, err := Decode(s.next, line)
			if err != nil || entry.Event == "" {
				entry = Entry{Seq: s.next, Event: Unreadable}
			}
			s.page.Entries = append(s.page.Entries, entry)
		}
	}
	return nil
}
