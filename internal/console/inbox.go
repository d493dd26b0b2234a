package console

import (
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/breaker"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// Need is why something waits for a person.
type Need string

// The needs.
const (
	NeedsOutcome  Need = "unknown"
	NeedsRepair   Need = "saga"
	NeedsApproval Need = "held"
	// NeedsSending is an approved call. It needs no person, but one who thinks
	// that it has run should see that it has not.
	NeedsSending Need = "approved"
)

// needs is in the order of the inbox: what may have gone wrong comes first.
var needs = []Need{NeedsOutcome, NeedsRepair, NeedsApproval, NeedsSending}

// inboxItem is the part of a call or saga that cannot change while it waits, unless an outage begins.
type inboxItem struct {
	need Need
	id   string
	// agent is empty for a saga.
	agent string
	// tenants must all be visible to a reviewer. Only a rewind can have several.
	tenants []string
	risk    config.Level
	// group is the same for calls that differ only in their values.
	group string
	text  string
	// outage is set for a call that became unknown in one.
	outage outageID
}

// outageID names an outage by its upstream and its start, in Unix milliseconds.
type outageID struct {
	upstream string
	since    int64
}

// look is what waited at one moment. It is replaced, never changed.
type look struct {
	// items is in the order of needs, oldest first.
	items []*inboxItem
	// ongoing has each upstream's latest outage, and says whether it is still going on.
	ongoing map[outageID]bool
	// outages has the same, by upstream.
	outages map[string]*breaker.Outage
	// votes has the number of approvals of each held call that has any.
	votes map[string]string
}

// Inbox sorts, groups and counts what waits for a person. Each look at it scans
// the indexes, but reads only the records that are new to it or are shown.
type Inbox struct {
	q  *Queries
	db *txn.DB
	mu sync.Mutex
	// known holds each need's items by their index value.
	known     map[Need]map[string]*inboxItem
	latest    look
	scannedAt time.Time
}

// NewInbox returns an inbox, and starts reading what already waits.
func (q *Queries) NewInbox() *Inbox {
	in := &Inbox{q: q, db: q.db.Records, known: map[Need]map[string]*inboxItem{}}
	q.life.Start(func() { _, _ = in.current(q.life.Serving()) }) // the first look will meet any error again
	return in
}

// current returns the items as of a moment no earlier than its call. Those
// who ask together share one scan.
func (in *Inbox) current(ctx context.Context) (look, error) {
	asked := time.Now()
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.scannedAt.After(asked) {
		return in.latest, nil
	}
	started, all := time.Now(), make([]*inboxItem, 0, len(in.latest.items))
	outages, err := records.LatestOutages(ctx, in.db, in.q.db.Config())
	if err != nil {
		return look{}, err
	}
	ongoing := map[outageID]bool{}
	for upstream, outage := range outages {
		ongoing[outageID{upstream, outage.Since.UnixMilli()}] = !outage.Ended
	}
	if !maps.Equal(ongoing, in.latest.ongoing) {
		delete(in.known, NeedsOutcome) // an outage takes in calls that were unknown before it began
	}
	for _, need := range needs {
		var found []*inboxItem
		if need == NeedsRepair {
			found, err = scanItems(ctx, in, need, records.SagasIn(compensate.NeedsAttention), sagaItem)
		} else {
			found, err = scanItems(ctx, in, need, records.CallsIn(call.State(need)), in.callItem)
		}
		if err != nil {
			return look{}, err
		}
		all = append(all, found...)
	}
	votes, err := records.VotesOfHolds(ctx, in.db)
	if err != nil {
		return look{}, err
	}
	in.latest, in.scannedAt = look{items: all, ongoing: ongoing, outages: outages, votes: votes}, started
	return in.latest, nil
}

const readBatch = 500

func scanItems[T any](ctx context.Context, in *Inbox, need Need, list records.List[T], describe func(Need, *T) *inboxItem) ([]*inboxItem, error) {
	values, err := in.db.Scan(ctx, store.Range{Index: list.Index, Limit: math.MaxInt32})
	if err != nil {
		return nil, err
	}
	known := make(map[string]*inboxItem, len(values))
	var unread []string
	for _, value := range values {
		if known[value] = in.known[need][value]; known[value] == nil {
			unread = append(unread, value)
		}
	}
	in.known[need] = known
	for batch := range slices.Chunk(unread, readBatch) {
		read, err := list.Read(ctx, in.db, batch)
		if err != nil {
			return nil, err
		}
		for i, record := range read {
			if record != nil {
				known[batch[i]] = describe(need, record)
			}
		}
	}
	found := make([]*inboxItem, 0, len(values))
	for _, value := range values {
		if item := known[value]; item != nil {
			found = append(found, item)
		}
	}
	return found, nil
}

func groupKey(parts ...string) string {
	return strconv.FormatUint(xxhash.Sum64String(fmt.Sprintf("%q", parts)), 36)
}

func hasSummary(cfg *config.Config, rec *call.Call) bool {
	tool := cfg.Tools[rec.Tool]
	return tool != nil && tool.Summary.Text != ""
}

// idInPath is a segment of a path that has a digit in it, but is no version such as v2.
var idInPath = regexp.MustCompile(`/(?:[^/v][^/]*|v[^/\d][^/]*)?\d[^/]*`)

// callItem is nil for an approved counter-offer, which its agent is free never to send. That is read again at each look, since it may.
func (in *Inbox) callItem(need Need, rec *call.Call) *inboxItem {
	if need == NeedsSending && rec.Hold.Proposed {
		return nil
	}
	alike := []string{string(need), rec.Caller.Tenant, rec.Caller.Agent, rec.Upstream, rec.Tool, rec.Method, rec.Risk.String()}
	if !hasSummary(in.q.db.Config(), rec) { // its summary is then its path, or its MCP name
		alike = append(alike, idInPath.ReplaceAllString(rec.Summary, "/"))
	}
	item := &inboxItem{
		need: need, id: string(rec.ID), agent: rec.Caller.Name(), tenants: []string{rec.Caller.Tenant}, risk: rec.Risk,
		group: groupKey(append(alike, call.ReasonCodes(rec.Reasons)...)...), text: searchText(rec),
	}
	if !rec.OutageSince.IsZero() {
		item.outage = outageID{rec.Upstream, rec.OutageSince.UnixMilli()}
		item.group = groupKey("outage", rec.Upstream, strconv.FormatInt(item.outage.since, 10))
	}
	return item
}

func sagaItem(need Need, s *compensate.Saga) *inboxItem {
	return &inboxItem{
		need: need, id: s.ID, tenants: s.Tenants(), group: groupKey(string(need)),
		text: strings.ToLower(s.ID + " " + s.Caller.Name() + " " + strings.Join(s.Tenants(), " ")),
	}
}

// Tally counts what waits, as one reviewer may see it.
type Tally struct {
	// Total leaves out NeedsSending.
	Total  int
	ByNeed map[Need]int
	// Version changes when any of it comes, goes or gets a vote.
	Version string
}

// Tally counts what waits now.
func (in *Inbox) Tally(ctx context.Context, r approvals.Reviewer) (Tally, error) {
	all, err := in.current(ctx)
	return tally(r, all), err
}

func tally(r approvals.Reviewer, all look) Tally {
	t, sum := Tally{ByNeed: map[Need]int{}}, xxhash.New()
	for _, item := range all.items {
		if r.SeesEach(item.tenants) {
			t.ByNeed[item.need]++
			_, _ = sum.WriteString(item.group)
			_, _ = sum.WriteString(item.id)
			_, _ = sum.WriteString(all.votes[item.id])
			if all.ongoing[item.outage] {
				_, _ = sum.WriteString("ongoing")
			}
		}
	}
	t.Total = t.ByNeed[NeedsOutcome] + t.ByNeed[NeedsRepair] + t.ByNeed[NeedsApproval]
	t.Version = strconv.FormatUint(sum.Sum64(), 36)
	return t
}
