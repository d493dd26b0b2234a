package console

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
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
	"toolgate/internal/refusal"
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
}

// Inbox sorts, groups and counts what waits for a person. Each look at it scans
// the indexes, but reads only the records that are new to it or are shown.
type Inbox struct {
	db     *txn.DB
	config func() *config.Config
	mu     sync.Mutex
	// known holds each need's items by their index value.
	known     map[Need]map[string]*inboxItem
	latest    look
	scannedAt time.Time
}

// NewInbox returns an inbox, and starts reading what already waits.
func (q *Queries) NewInbox() *Inbox {
	in := &Inbox{db: q.db.Records, config: q.db.Config, known: map[Need]map[string]*inboxItem{}}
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
	outages, err := records.LatestOutages(ctx, in.db, in.config())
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
			found, err = scanItems(ctx, in, need, records.CallsIn(call.State(need)), callItem)
		}
		if err != nil {
			return look{}, err
		}
		all = append(all, found...)
	}
	in.latest, in.scannedAt = look{items: all, ongoing: ongoing, outages: outages}, started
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

func callItem(need Need, rec *call.Call) *inboxItem {
	alike := []string{string(need), rec.Caller.Tenant, rec.Caller.Agent, rec.Upstream, rec.Tool, rec.Method, rec.Risk.String()}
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
	// Version changes when any of it comes or goes.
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
			if all.ongoing[item.outage] {
				_, _ = sum.WriteString("ongoing")
			}
		}
	}
	t.Total = t.ByNeed[NeedsOutcome] + t.ByNeed[NeedsRepair] + t.ByNeed[NeedsApproval]
	t.Version = strconv.FormatUint(sum.Sum64(), 36)
	return t
}

// InboxFilter selects from the inbox. An empty field selects all.
type InboxFilter struct {
	Need Need
	Risk config.Level
	// Group is a Group's Key.
	Group  string
	Search string
}

// Group is similar calls, the calls of an outage, or the stuck sagas. It holds some of its Size, oldest first.
type Group struct {
	Key   string
	Need  Need
	Size  int
	Calls []*call.Call
	Sagas []*compensate.Saga
	// Outage is nil unless the group is one.
	Outage *Outage
}

// InboxPage is one page of groups, the most pressing first.
type InboxPage struct {
	Tally
	Groups []Group
	// Number counts from 1 to Pages.
	Number, Pages int
}

// A page shows the start of many groups, or a longer run of the only one.
const (
	groupsPerPage = 15
	rowsPerGroup  = 5
	rowsPerPage   = 50
	// An outage is shown at greater length, since a reviewer decides only the calls that they are shown.
	rowsPerOutage     = 50
	rowsPerOutagePage = 1000
)

func (item *inboxItem) inOutage() bool { return item.outage != outageID{} }

// rows is how many rows a page shows of the item's group.
func (item *inboxItem) rows(alone bool) int {
	switch {
	case item.inOutage() && alone:
		return rowsPerOutagePage
	case item.inOutage():
		return rowsPerOutage
	case alone:
		return rowsPerPage
	default:
		return rowsPerGroup
	}
}

// Page returns the page with that number, or the nearest one.
func (in *Inbox) Page(ctx context.Context, r approvals.Reviewer, filter InboxFilter, number int) (InboxPage, error) {
	if filter.Need != "" && !slices.Contains(needs, filter.Need) {
		return InboxPage{}, refusal.New(refusal.InvalidRequest, "The inbox has no such kind. Its kinds are %v.", needs)
	}
	all, err := in.current(ctx)
	if err != nil {
		return InboxPage{}, err
	}
	found, groups := InboxPage{Tally: tally(r, all)}, filter.groups(r, all.items)
	turn := func(items, each int) (from, to int) {
		found.Pages = max(1, (items+each-1)/each)
		found.Number = min(max(number, 1), found.Pages)
		return (found.Number - 1) * each, min(found.Number*each, items)
	}
	first, alone := 0, len(groups) == 1
	if alone {
		first, _ = turn(len(groups[0]), groups[0][0].rows(alone))
	} else {
		from, to := turn(len(groups), groupsPerPage)
		groups = groups[from:to]
	}
	for _, members := range groups {
		group, err := in.read(ctx, members, members[first:min(first+members[0].rows(alone), len(members))])
		if err != nil {
			return InboxPage{}, err
		}
		if id := members[0].outage; members[0].inOutage() {
			group.Outage = &Outage{Upstream: id.upstream, Since: time.UnixMilli(id.since), Ongoing: all.ongoing[id]}
		}
		if len(group.Calls)+len(group.Sagas) > 0 {
			found.Groups = append(found.Groups, group)
		}
	}
	return found, nil
}

func (f InboxFilter) groups(r approvals.Reviewer, all []*inboxItem) (groups [][]*inboxItem) {
	words, place := strings.Fields(strings.ToLower(f.Search)), map[string]int{}
	for _, item := range all {
		if !r.SeesEach(item.tenants) || cmp.Or(f.Need, item.need) != item.need || cmp.Or(f.Risk, item.risk) != item.risk ||
			cmp.Or(f.Group, item.group) != item.group || !hasWords(item.id, item.text, words) {
			continue
		}
		i, seen := place[item.group]
		if !seen {
			i, place[item.group], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	slices.SortStableFunc(groups, func(a, b []*inboxItem) int {
		return cmp.Or(slices.Index(needs, a[0].need)-slices.Index(needs, b[0].need), cmp.Compare(b[0].outage.since, a[0].outage.since), cmp.Compare(b[0].risk, a[0].risk))
	})
	return groups
}

// read fetches the members that are shown, less those that have just moved on.
func (in *Inbox) read(ctx context.Context, members, shown []*inboxItem) (_ Group, err error) {
	group := Group{Key: members[0].group, Need: members[0].need, Size: len(members)}
	ids := make([]string, len(shown))
	for i, item := range shown {
		ids[i] = item.id
	}
	if group.Need == NeedsRepair {
		group.Sagas, err = records.Sagas.Read(ctx, in.db, ids...)
		group.Sagas = slices.DeleteFunc(group.Sagas, func(s *compensate.Saga) bool { return s == nil || s.State != compensate.NeedsAttention })
	} else {
		group.Calls, err = records.Calls.Read(ctx, in.db, ids...)
		group.Calls = slices.DeleteFunc(group.Calls, func(rec *call.Call) bool { return rec == nil || rec.State != call.State(group.Need) })
	}
	return group, err
}

// Watch returns a channel that receives when the inbox may have changed. Like
// the other watches it can miss a change, so poll as well.
func (in *Inbox) Watch() (woken <-chan struct{}, stop func()) { return in.db.Watch(records.InboxTopic) }
