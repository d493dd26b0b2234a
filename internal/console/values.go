package console

import (
	"context"
	"iter"
	"slices"
	"strings"

	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/request"
)

// A list reads the bodies of its calls to search them, and to tell apart rows that have no summary.
// These bound that for one page.
const (
	maxBodies    = 1000
	maxBodyBytes = 8 << 20
	// bodyBatch is small, since a body's record has its snapshot too, which may be large.
	bodyBatch = 16
)

// bodyReader reads calls' messages until it has read as much as one page may.
type bodyReader struct {
	q *Queries
	// withAnswers reads those too.
	withAnswers  bool
	calls, bytes int
}

func (b *bodyReader) spent() bool { return b.calls >= maxBodies || b.bytes >= maxBodyBytes }

// each gives the calls to visit in turn, and returns how many it has. The Request is nil for a call
// whose body is gone, or is stored in pieces. The Answer is nil if it is as large as that.
func (b *bodyReader) each(ctx context.Context, calls []*call.Call, visit func(*Inspection)) (visited int, _ error) {
	for batch := range slices.Chunk(calls, bodyBatch) {
		if b.spent() {
			break
		}
		bodyIDs, answerIDs := make([]string, len(batch)), make([]string, len(batch)) // no record has an empty ID
		for i, rec := range batch {
			bodyIDs[i] = string(rec.ID)
			if rec.AnswerSize <= records.PieceSize {
				answerIDs[i] = bodyIDs[i]
			}
		}
		bodies, err := records.Bodies.Read(ctx, b.q.db.Records, bodyIDs...)
		answers := make([]*request.Answer, len(batch))
		if err == nil && b.withAnswers {
			answers, err = records.Answers.Read(ctx, b.q.db.Records, answerIDs...)
		}
		if err != nil {
			return visited, err
		}
		for i, rec := range batch {
			if b.spent() {
				return visited, nil
			}
			visit(b.open(rec, bodies[i], answers[i]))
			visited++
		}
	}
	return visited, nil
}

func (b *bodyReader) open(rec *call.Call, body *records.Body, answer *request.Answer) *Inspection {
	if b.calls++; body == nil || body.Pieces > 0 {
		return &Inspection{Call: rec, body: body}
	}
	b.bytes += int(body.Before.Size())
	found := b.q.messages(rec, body, answer)
	for _, m := range []*Message{found.Request, found.Answer} {
		if m != nil {
			b.bytes += m.view.BodySize()
		}
	}
	return found
}

// values yields what a message has in its query and its body, unless that is masked. It accepts nil.
func (m *Message) values(yield func(request.Leaf) bool) {
	if m == nil {
		return
	}
	for _, leaves := range []iter.Seq[request.Leaf]{m.view.QueryLeaves, m.view.BodyLeaves} {
		for leaf := range leaves {
			if leaf.Kind != request.ListLeaf && (!leaf.Masked || leaf.Kind != request.OtherLeaf) && !yield(leaf) {
				return
			}
		}
	}
}

// search is words that must all be found in a call.
type search []string

func newSearch(text string) search { return strings.Fields(strings.ToLower(text)) }

// searchText is what a search looks through before it reads a call's body.
func searchText(rec *call.Call) string {
	names := []string{rec.Summary, rec.Tool, rec.Upstream, rec.Caller.Name(), rec.Caller.Tenant, rec.Saga}
	return strings.ToLower(strings.Join(append(names, call.ReasonCodes(rec.Reasons)...), " "))
}

// beyond returns the words that are neither in the text, nor the id. Part of an id
// does not count, since any short number would be found in many of them.
func (s search) beyond(id, text string) search {
	return slices.DeleteFunc(slices.Clone(s), func(word string) bool { return word == id || strings.Contains(text, word) })
}

// finds reports whether each word is in a call's names, its path, or an unmasked value of its request or its answer.
func (s search) finds(found *Inspection) bool {
	left := s.beyond(string(found.Call.ID), searchText(found.Call))
	look := func(text string) {
		text = strings.ToLower(text)
		left = slices.DeleteFunc(left, func(word string) bool { return hasWord(text, word) })
	}
	if found.Request != nil {
		look(found.Request.wholeLine)
	}
	for _, m := range []*Message{found.Request, found.Answer} {
		for leaf := range m.values {
			if look(leaf.Text); len(left) == 0 {
				return true
			}
		}
	}
	return len(left) == 0
}

// hasWord takes a number only where no letter or digit touches it, or it would be found in most ids and times.
func hasWord(text, word string) bool {
	if strings.Trim(word, "0123456789") != "" {
		return strings.Contains(text, word)
	}
	apart := func(r rune) bool { return (r < '0' || r > '9') && (r < 'a' || r > 'z') }
	return strings.Contains(text, word) && slices.Contains(strings.FieldsFunc(text, apart), word)
}

// sift returns those of the calls that the search finds, out of the first so many, which are all that the reader had room for.
func (s search) sift(ctx context.Context, bodies *bodyReader, calls []*call.Call) (kept []*call.Call, sifted int, err error) {
	var doubtful []*call.Call
	found := map[*call.Call]bool{}
	for _, rec := range calls {
		if found[rec] = len(s) == 0 || len(s.beyond(string(rec.ID), searchText(rec))) == 0; !found[rec] {
			doubtful = append(doubtful, rec)
		}
	}
	read, err := bodies.each(ctx, doubtful, func(one *Inspection) { found[one.Call] = s.finds(one) })
	if sifted = len(calls); read < len(doubtful) {
		sifted = slices.Index(calls, doubtful[read])
	}
	return slices.DeleteFunc(slices.Clone(calls[:sifted]), func(rec *call.Call) bool { return !found[rec] }), sifted, err
}
