package console

import (
	"context"
	"fmt"
	"io"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
)

// Part names what of a call can be downloaded.
type Part string

const (
	// Head is the request's line, query, headers and MCP roots.
	Head Part = "head"
	// Body, Before and Result are the bodies of the request, the snapshot and the answer.
	Body   Part = "body"
	Before Part = "before"
	Result Part = "result"
)

var errNoPart = refusal.New(refusal.NotFound, "The call has no such part, or it cannot be shown. The call's page says what it has.")

// Download writes the whole of a part of a call that a reviewer may see, masked as
// Inspect masks it. Any error but w's comes before the first write.
func (q *Queries) Download(ctx context.Context, r approvals.Reviewer, id call.ID, part Part, w io.Writer) error {
	found, err := q.read(ctx, r, id)
	if err != nil {
		return err
	}
	if m := found.Request; part == Head && m != nil {
		fmt.Fprintln(w, display.Visible(m.wholeLine))
		if roots := found.body.Request.Roots; roots != "" {
			fmt.Fprintln(w, "Roots:", display.Visible(roots))
		}
		return m.view.WriteHead(w)
	}
	if part == Body && found.Withheld != "" {
		return refusal.New(refusal.NotFound, "%s", found.Withheld)
	}
	m := map[Part]*Message{Body: found.Request, Before: found.Before, Result: found.Answer}[part]
	if m == nil || !m.view.HasBody() {
		return errNoPart
	}
	return m.view.WriteBody(w)
}
